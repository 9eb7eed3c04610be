"""Running jobs side by side, with progress, a message for each failure, and the exit status."""

import os
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

import typer

from enhkit import console
from enhkit.audio import STDIO, AudioReader, AudioWarning
from enhkit.cli.planning import Job
from enhkit.console import ProgressBar, count_cores, say
from enhkit.console import printable as printable
from enhkit.errors import ConfigError, EnhkitError
from enhkit.files import derived_from
from enhkit.installation import saying_what_to_install

Work = Callable[[Job, AudioReader], None]

#: Only the main thread acts on a signal, and one that lands on another does not wake it. So it looks this often.
_WAKE_SECONDS = 0.1


def run_jobs(jobs: Sequence[Job], work: Work, workers: int | None = 1, track: str | None = None) -> None:
    """Call `work(job, reader)` for each job that `--skip-existing` leaves to do.

    A job that fails is named on stderr with its cause, the others are done, and the command exits with status 1.
    A `ConfigError` stops them all. Progress, and stopping on Ctrl-C, follow the blocks that `work` reads.
    What `work` writes through `atomic_path` or an `AudioWriter` is no more readable than the job's inputs.

    Args:
        jobs: From `plan_jobs`.
        work: Writes `job.outputs`.
        workers: Jobs at a time, each in a thread; None for one for each core.
        track: The audio track to read, as `AudioReader` takes it.

    Raises:
        typer.Exit: A job failed; the exit status is 1.
    """
    pending = [job for job in jobs if not job.skipped]
    if skipped := len(jobs) - len(pending):
        say(f"skipped {skipped} of {len(jobs)} recordings: their outputs exist")
    workers = min(workers or count_cores(), len(pending))
    stopping = threading.Event()
    with reported_warnings(), progress(len(pending)) as advance:

        def run(job: Job) -> bool:
            return _run_one(job, saying_what_to_install()(work), track, advance, stopping)

        if workers <= 1:
            succeeded = sum(map(run, pending))
        else:
            with ThreadPoolExecutor(workers) as pool:
                try:
                    futures = [pool.submit(run, job) for job in pending]
                    succeeded = sum(map(_result, futures))
                finally:
                    stopping.set()
                    pool.shutdown(cancel_futures=True)
    if succeeded < len(pending):
        if len(pending) > 1:
            say(f"{len(pending) - succeeded} of {len(pending)} recordings failed; {succeeded} written")
        raise typer.Exit(1)
    _say_written(pending)


def _result(future: Future[bool]) -> bool:
    while not future.done():
        wait([future], _WAKE_SECONDS)
    return future.result()


def _say_written(jobs: Sequence[Job]) -> None:
    written = [output for job in jobs for output in job.outputs if output != STDIO and output not in job.kept]
    if len(jobs) > 1:
        say(f"wrote {len(written)} files under {os.path.commonpath([os.path.abspath(path) for path in written])}")
    elif written:
        say(f"wrote {', '.join(map(str, written))}")


def _run_one(
    job: Job, work: Work, track: str | None, advance: Callable[[float], None], stopping: threading.Event
) -> bool:
    """Do one job, and say whether it succeeded. A failure is reported on stderr."""
    done = 0.0

    def on_block(position: int) -> None:
        nonlocal done
        if stopping.is_set():
            raise KeyboardInterrupt
        share = min(position / reader.info.num_samples, 1) if reader.info.num_samples else 0
        advance(share - done)
        done = share

    try:
        with AudioReader(job.source, on_block, track) as reader:
            if reader.note:
                say(reader.note)
            _make_folders(job)
            files = [file for file in job.files if file != STDIO]
            with derived_from([reader.status, *files, *job.folders]), _sparing_kept(job) as spared:
                work(spared, reader)
    except (ConfigError, BrokenPipeError):
        raise
    except Exception as error:  # Whatever one recording does to a model, the others are still wanted.
        if os.environ.get("ENHKIT_TRACEBACK"):
            raise
        cause = str(error) if isinstance(error, EnhkitError | OSError) else f"{type(error).__name__}: {error}"
        name = "stdin" if job.source == STDIO else str(job.source)
        say(f"error: {cause}" if cause.startswith(name) else f"error: {name}: {cause}")
        return False
    finally:
        advance(1 - done)
    return True


def _make_folders(job: Job) -> None:
    """Make each missing output folder no more open than the input folder that it mirrors, as `cp -r` does."""
    for output in job.outputs:
        mirrors = reversed(output.parents[: len(job.folders)])
        for original, mirror in zip(job.folders, mirrors, strict=True):
            group_and_others = original.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
            mirror.mkdir(stat.S_IRWXU | group_and_others, parents=True, exist_ok=True)


@contextmanager
def _sparing_kept(job: Job) -> Iterator[Job]:
    """A job that lacks only some outputs is run whole, so those that must stay as they are go to a scratch folder."""
    if not job.kept:
        yield job
        return
    with tempfile.TemporaryDirectory(prefix="enhkit-") as scratch:
        outputs = [Path(scratch, output.name) if output in job.kept else output for output in job.outputs]
        yield replace(job, outputs=tuple(outputs))


def reported_warnings() -> AbstractContextManager[None]:
    """Within a `with` block, show warnings as plain lines on stderr. An `AudioWarning` is shown every time."""
    return console.reported_warnings(repeated=AudioWarning)


@contextmanager
def progress(total: int) -> Iterator[Callable[[float], None]]:
    """Show a progress bar for some recordings, if stderr is a terminal.

    Args:
        total: The number of recordings.

    Yields:
        A function that advances the bar by a number of recordings, which may be a fraction.
    """
    description = "1 recording" if total == 1 else f"{total} recordings"
    with ProgressBar(total, description) as bar:
        yield bar.advance
