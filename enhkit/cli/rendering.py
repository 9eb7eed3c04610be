"""What `enhance` and `separate` have in common: running a model on jobs, side by side."""

from collections.abc import Sequence
from contextlib import ExitStack

from enhkit.cli.planning import Job
from enhkit.cli.running import Work, run_jobs
from enhkit.console import count_cores
from enhkit.inference import LoadedModel

#: While one job has the GPU, the other reads and writes.
JOBS_ON_A_GPU = 2


def run_model_jobs(jobs: Sequence[Job], work: Work, model: LoadedModel, workers: int | None, track: str | None) -> None:
    """`run_jobs`, with torch's threads shared among the jobs that run at once."""
    with ExitStack() as stack:
        if model.backend == "torch":
            import torch

            threads = torch.get_num_threads()
            on_cpu = all(weight.is_cpu for weight in model.module.state_dict().values())
            workers = workers or (min(threads, count_cores()) if on_cpu else JOBS_ON_A_GPU)
            at_once = min(workers, sum(not job.skipped for job in jobs))
            stack.callback(torch.set_num_threads, threads)
            torch.set_num_threads(max(1, threads // max(1, at_once)))
        run_jobs(jobs, work, workers, track)
