"""Running jobs side by side, with progress, a message for each failure, and the exit status."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager

import typer

from enhkit import console
from enhkit.audio import AudioReader, AudioWarning
from enhkit.cli.planning import Job
from enhkit.console import ProgressBar, say
from enhkit.console import printable as printable
from enhkit.errors import ConfigError, EnhkitError

Work = Callable[[Job, AudioReader], None]


def count_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(jobs: Sequence[Job], work: Work, workers: int | None = 1) -> None:
    """Call `work(job, reader)` for each job, in `workers` threads (`None`: one for each core).

    A job that fails is named on stderr with its cause, the others are done, and the command exits with status 1.
    A `ConfigError` stops them all. Progress, and stopping on Ctrl-C, follow the blocks that `work` reads.
    """
    workers = min(workers or count_cores(), len(jobs))
    stopping = threading.Event()
    with reported_warnings(), _terminate_as_interrupt(), progress(len(jobs)) as advance:

        def run(job: Job) -> bool:
            return _run_one(job, work, advance, stopping)

        if workers <= 1:
            succeeded = sum(map(run, jobs))
        else:
            with ThreadPoolExecutor(workers) as pool:
                try:
                    succeeded = sum(pool.map(run, jobs))
                finally:
                    stopping.set()
                    pool.shutdown(cancel_futures=True)
    if succeeded < len(jobs):
        if len(jobs) > 1:
            say(f"{len(jobs) - succeeded} of {len(jobs)} recordings failed; {succeeded} written")
        raise typer.Exit(1)
    if len(jobs) == 1 and str(jobs[0].output) != "-":
        say(f"wrote {', '.join(map(str, jobs[0].outputs))}")
    elif len(jobs) > 1:
        outputs = [os.path.abspath(output) for job in jobs for output in job.outputs]
        say(f"wrote {len(outputs)} files under {os.path.commonpath(outputs)}")


def _run_one(job: Job, work: Work, advance: Callable[[float], None], stopping: threading.Event) -> bool:
    done = 0.0

    def on_block(position: int) -> None:
        nonlocal done
        if stopping.is_set():
            raise KeyboardInterrupt
        share = min(position / reader.info.num_samples, 1) if reader.info.num_samples else 0
        advance(share - done)
        done = share

    try:
        with AudioReader(job.source, on_block) as reader:
            work(job, reader)
    except (ConfigError, BrokenPipeError):
        raise
    except Exception as error:  # Whatever one recording does to a model, the others are still wanted.
        if os.environ.get("ENHKIT_TRACEBACK"):
            raise
        cause = str(error) if isinstance(error, EnhkitError | OSError) else f"{type(error).__name__}: {error}"
        name = "stdin" if str(job.source) == "-" else str(job.source)
        say(f"error: {cause}" if cause.startswith(name) else f"error: {name}: {cause}")
        return False
    finally:
        advance(1 - done)
    return True


def reported_warnings() -> AbstractContextManager[None]:
    """Show warnings as plain lines, and one about a recording each time that it is given."""
    return console.reported_warnings(repeated=AudioWarning)


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """Let `kill` and a scheduler's time limit remove partial files, as Ctrl-C does."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, previous)
        yield


@contextmanager
def progress(total: int) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, nothing in a log. The function yielded advances it by a share of one job."""
    with ProgressBar(total, f"{total} recording{'s' * (total != 1)}") as bar:
        yield bar.advance
