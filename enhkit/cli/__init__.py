"""What commands of the form `IN... -o OUT` share, in the core and in plugins.

Annotate a command's parameters with the shared arguments, such as `Inputs`. Then `plan_jobs` finds the recordings and
checks the outputs, and `run_jobs` does the work:

def loudest(
    inputs: Inputs, output: OutputFolder, overwrite: Overwrite = False, skip_existing: SkipExisting = False
) -> None:
    def work(job: Job, reader: AudioReader) -> None:
        with atomic_path(job.output) as partial:
            partial.write_text(str(max(abs(block).max() for block in reader.blocks())))

    run_jobs(plan_jobs(inputs, output, [".txt"], overwrite=overwrite, skip_existing=skip_existing), work)
"""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit.cli.editing import Edits as Edits
    from enhkit.cli.editing import write_cleaned as write_cleaned
    from enhkit.cli.guards import check_existing as check_existing
    from enhkit.cli.guards import check_outputs as check_outputs
    from enhkit.cli.options import *  # noqa: F403
    from enhkit.cli.planning import Job as Job
    from enhkit.cli.planning import plan_jobs as plan_jobs
    from enhkit.cli.planning import take_shard as take_shard
    from enhkit.cli.rendering import open_estimates as open_estimates
    from enhkit.cli.rendering import run_model_jobs as run_model_jobs
    from enhkit.cli.running import progress as progress
    from enhkit.cli.running import reported_warnings as reported_warnings
    from enhkit.cli.running import run_jobs as run_jobs
    from enhkit.console import count_cores as count_cores
    from enhkit.console import printable as printable
    from enhkit.console import say as say
else:
    __getattr__, __all__ = lazy_names(
        __name__,
        {
            ".editing": "Edits write_cleaned",
            ".guards": "check_existing check_outputs",
            ".options": "AllowPipes BitRate Chunk Device Inputs Keep Loudness MaxAttenuation ModelName Output "
            "OutputFolder Overrides Overwrite Removed Shard SkipExisting Track Workers",
            ".planning": "Job plan_jobs take_shard",
            ".rendering": "open_estimates run_model_jobs",
            ".running": "progress reported_warnings run_jobs",
            "enhkit.console": "count_cores printable say",
        },
    )
