"""What `enhance`, `separate` and plugins' commands have in common: running a model on jobs, side by side."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from enhkit.audio import AudioReader, Interval
from enhkit.cli.planning import Job
from enhkit.cli.running import Work, run_jobs
from enhkit.console import count_cores, say
from enhkit.inference import LoadedModel
from enhkit.inference.threads import torch_threads

#: While one job has the GPU, the other reads and writes.
JOBS_ON_A_GPU = 2


class Estimates(NamedTuple):
    """What a model makes of one recording.

    Args:
        blocks: The sources, as float32 blocks `(sources, samples, channels)`. They can be read once.
        turns: Who spoke when; empty unless `model.surveys`.
    """

    blocks: Iterator[np.ndarray]
    turns: list[Interval]


@contextmanager
def open_estimates(
    model: LoadedModel, reader: AudioReader, blocks: Iterable[np.ndarray], /, **inputs: Any
) -> Iterator[Estimates]:
    """Run a model on a recording, and print its notes about it on stderr, each after the recording's name.

    Args:
        model: From `enhkit.load`.
        reader: The open recording, which gives the name and the rate.
        blocks: Its samples, each block `(samples, channels)`: `reader.blocks()`, or what `write_cleaned` hands on.
        **inputs: The model's further inputs, as `model.run_blocks` takes them.

    Yields:
        The estimates, as `blocks`, and the `turns`. Read the blocks before the `with` block ends.
    """
    if not model.surveys:
        yield Estimates(model.run_blocks(blocks, reader.rate, **inputs), turns=[])
        return
    with model.survey(blocks, reader.rate, **inputs) as surveyed:
        for note in surveyed.notes:
            say(f"{reader.name}: {note}")
        yield Estimates(surveyed.blocks(), surveyed.turns)


def run_model_jobs(jobs: Sequence[Job], work: Work, model: LoadedModel, workers: int | None, track: str | None) -> None:
    """Do what `run_jobs` does, with torch's threads shared among the jobs that run at once.

    Args:
        jobs: From `plan_jobs`.
        work: Called as `work(job, reader)`; it writes `job.outputs`.
        model: The model that `work` runs.
        workers: Jobs at a time. With `None`, one for each core, or two on a GPU.
        track: The audio track to read, as `AudioReader` takes it.
    """
    with ExitStack() as stack:
        if model.backend == "torch":
            import torch

            threads = torch.get_num_threads()
            on_cpu = all(weight.is_cpu for weight in model.module.state_dict().values())
            workers = workers or (min(threads, count_cores()) if on_cpu else JOBS_ON_A_GPU)
            at_once = min(workers, sum(not job.skipped for job in jobs))
            stack.enter_context(torch_threads(max(1, threads // max(1, at_once))))
        run_jobs(jobs, work, workers, track)
