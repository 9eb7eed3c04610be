"""`enhkit deepxi`."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

import enhkit
from enhkit import ConfigError
from enhkit.audio import STDIO, AudioReader
from enhkit.cli import (
    AllowPipes,
    Inputs,
    Job,
    ModelName,
    Overrides,
    Overwrite,
    Shard,
    SkipExisting,
    Workers,
    plan_jobs,
    run_jobs,
)
from enhkit.config import convert
from enhkit_deepxi.gains import GainName, tabled_gain
from enhkit_deepxi.network import graph_network
from enhkit_deepxi.recording import Recording
from enhkit_deepxi.summary import draw, snr_db

if TYPE_CHECKING:
    from enhkit_deepxi.torch_network import TorchNetwork

OutputName = Literal["y", "raw", "xi_hat", "gain"]


def deepxi(
    inputs: Inputs,
    folder: Annotated[Path, typer.Option("-o", metavar="DIR", help="The folder to write to; for one y, also a file.")],
    gain: Annotated[
        str | None, typer.Option(metavar="G", help="ibm, wf, srwf, mmse-stsa or mmse-lsa. Default: the model's.")
    ] = None,
    output: Annotated[
        str, typer.Option(metavar="WHAT", help="y, the audio; or raw, xi_hat or gain, as a .mat file of frames × bins.")
    ] = "y",
    xi: Annotated[
        Path | None,
        typer.Option(metavar="FILE.mat", help="Use this xi, not the network's. For many inputs, a folder of them."),
    ] = None,
    picture: Annotated[bool, typer.Option("--picture", help="Draw each SNR map as a .png file too.")] = False,
    overwrite: Overwrite = False,
    skip_existing: SkipExisting = False,
    model: ModelName = "deepxi",
    overrides: Overrides = None,
    shard: Shard = None,
    workers: Workers = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Estimate the a priori SNR of each bin, apply a classical gain, and print each recording's SNR."""
    output = convert(output, OutputName, "--output")
    asked_gain: GainName | None = convert(gain, GainName, "--gain") if gain else None
    jobs = plan_jobs(
        inputs,
        folder,
        None if output == "y" else [".mat"],
        shard=shard,
        allow_pipes=allow_pipes,
        overwrite=overwrite,
        skip_existing=skip_existing,
        beside=[".png"] if picture else [],
    )
    _check_xi_files(jobs, xi)

    graph = None if overrides or output == "raw" else graph_network(model)
    network = graph or _torch_network(model, overrides or [])
    gain_name = asked_gain or network.gain

    def work(job: Job, reader: AudioReader) -> None:
        recording = Recording(reader, network, _xi_file(xi, job))
        if output == "y":
            recording.write_audio(job.output, gain_name)
        elif output == "xi_hat":
            recording.write_matrix(job.output, output, lambda part: part.xi)
        elif output == "gain":
            recording.write_matrix(job.output, gain_name, lambda part: tabled_gain(gain_name, part.xi))
        else:
            recording.write_matrix(job.output, output, lambda part: cast("TorchNetwork", network).raw(part.xi_db))
        snr = snr_db(recording.summaries)
        name = "".join(letter if letter.isprintable() else "?" for letter in job.key)
        result = "silent" if math.isnan(snr) else f"SNR {snr:.1f} dB"
        if picture:
            draw(recording.summaries, network.transform, f"{name}: {result}", job.outputs[1])
        stream = sys.stderr if job.output == STDIO else sys.stdout
        stream.write(f"{name}\t{result}\n")

    run_jobs(jobs, work, workers)


def _torch_network(model: str, overrides: list[str]) -> "TorchNetwork":
    from enhkit_deepxi.torch_network import TorchNetwork

    return TorchNetwork(enhkit.load_model(model, overrides), model)


def _xi_file(xi: Path | None, job: Job) -> Path | None:
    return xi / f"{job.key}.mat" if xi is not None and xi.is_dir() else xi


def _check_xi_files(jobs: list[Job], xi: Path | None) -> None:
    """Refuse one `--xi` file for many recordings, and an output that would replace a `--xi` file."""
    if xi is not None and not xi.is_dir() and len(jobs) > 1:
        raise ConfigError(f"--xi {xi} is for one recording; for {len(jobs)}, give a folder with a .mat file for each")
    for job in jobs:
        given = _xi_file(xi, job)
        if given is not None and given.exists() and job.output.exists() and given.samefile(job.output):
            raise ConfigError(f"the output {job.output} would replace the input {given}; choose another -o")
