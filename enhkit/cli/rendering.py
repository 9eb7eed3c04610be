"""What `enhance` and `separate` have in common: a model's estimates, written block by block."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from enhkit.audio import AudioReader, AudioWriter
from enhkit.cli.planning import Job
from enhkit.cli.running import count_cores, run_jobs
from enhkit.inference import LoadedModel

#: Blocks `(n, channels)` and their rate, to blocks `(sources, m, channels)`.
Process = Callable[[Iterable[np.ndarray], int], Iterator[np.ndarray]]


def render(jobs: Sequence[Job], model: LoadedModel, process: Process, mono: bool, workers: int | None) -> None:
    """Write each source to its job's output. `mono` says that `process` gives one channel, whatever it gets."""

    def work(job: Job, reader: AudioReader) -> None:
        channels = 1 if mono else reader.channels
        with ExitStack() as stack:
            writers = [
                stack.enter_context(AudioWriter(output, reader.rate, channels, like=reader.info))
                for output in job.outputs
            ]
            for estimates in process(reader.blocks(), reader.rate):
                for writer, estimate in zip(writers, estimates, strict=True):
                    writer.write(estimate)

    with ExitStack() as stack:
        if model.backend == "torch":
            import torch

            threads = torch.get_num_threads()
            workers = workers or (min(threads, count_cores()) if next(model.module.buffers()).is_cpu else 2)
            stack.callback(torch.set_num_threads, threads)
            torch.set_num_threads(max(1, threads // max(1, min(workers, len(jobs)))))
        run_jobs(jobs, work, workers)
