"""`enhkit ppg`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import enhkit
from enhkit.audio import AudioReader
from enhkit.cli import (
    AllowPipes,
    Device,
    Inputs,
    Job,
    OutputFolder,
    Overrides,
    Overwrite,
    Shard,
    SkipExisting,
    check_existing,
    plan_jobs,
    run_jobs,
)
from enhkit.inference import open_graph
from enhkit_ppg.chunked import ChunkedExtractor
from enhkit_ppg.frame_files import FrameFile, npy_writer, write_archive
from enhkit_ppg.graph import GRAPH, GraphExtractor
from enhkit_ppg.textgrid import is_foreign
from enhkit_ppg.views import write_picture, write_textgrid

_PPG = ".npy"
_MFCC = ".mfcc.npy"
_TEXTGRID = ".TextGrid"
_PICTURE = ".png"


def ppg(
    inputs: Inputs,
    output: OutputFolder,
    model: Annotated[
        str, typer.Option("--model", "-m", metavar="M", help="A ppg model, or an enhancement model with a ppg head.")
    ] = "ppg",
    mfcc: Annotated[bool, typer.Option("--mfcc", help="Also write MFCCs, as NAME.mfcc.npy.")] = False,
    textgrid: Annotated[bool, typer.Option("--textgrid", help="Also write phone segments, as NAME.TextGrid.")] = False,
    picture: Annotated[bool, typer.Option("--picture", help="Also draw the posteriors, as NAME.png.")] = False,
    ark: Annotated[bool, typer.Option("--ark", help="Also write Kaldi's ppg.ark and ppg.scp (and mfcc.ark).")] = False,
    overwrite: Overwrite = False,
    skip_existing: SkipExisting = False,
    overrides: Overrides = None,
    device: Device = "cpu",
    shard: Shard = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Write each recording's phone posteriors as NAME.npy, (frames, classes), and the classes as phones.txt.

    The bundled model gives 40 English phones every 10 ms. Any rate and length will do; channels are mixed down.
    """
    wanted = {_PPG: True, _MFCC: mfcc, _TEXTGRID: textgrid, _PICTURE: picture}
    endings = [ending for ending, is_wanted in wanted.items() if is_wanted]
    jobs = plan_jobs(
        inputs, output, endings, shard=shard, allow_pipes=allow_pipes, overwrite=overwrite, skip_existing=skip_existing
    )
    _check_jobs(jobs, ark)
    archives = _plan_archives(output, endings, shard) if ark else {}
    # An archive only copies the .npy files, so a resumed run writes it anew, with those of the first run in it.
    indexes = [path.with_suffix(".scp") for path in archives]
    check_existing([*archives, *indexes], overwrite or skip_existing)
    graph = None if mfcc or overrides or device != "cpu" else open_graph(model, GRAPH)
    extractor: ChunkedExtractor
    sizes = {}  # The number of columns of each kind of .npy file.
    if graph is not None and "phones" in graph.metadata:
        extractor = GraphExtractor(graph)
    else:
        from enhkit_ppg.extractor import Extractor

        extractor = Extractor(enhkit.load(model, overrides or (), device=device).module)
        sizes = {_MFCC: extractor.mfcc_encoder().space.size} if mfcc else {}
    phones = extractor.phones
    rate = extractor.rate
    frame_rate = extractor.frame_rate
    sizes = {_PPG: len(phones)} | sizes
    _write_phones(output / "phones.txt", phones)
    done = {job.key for job in jobs if job.skipped}

    def work(job: Job, reader: AudioReader) -> None:
        paths = dict(zip(endings, job.outputs, strict=True))
        num_samples = 0

        def counted() -> Iterator[np.ndarray]:
            nonlocal num_samples
            for block in reader.blocks(rate):
                num_samples += len(block)
                yield block

        with ExitStack() as stack:
            writers = [stack.enter_context(npy_writer(paths[ending], size)) for ending, size in sizes.items()]
            for results in extractor.run(counted(), mfcc):
                for write, frames in zip(writers, results, strict=True):
                    write(frames)
        if textgrid:
            write_textgrid(paths[_TEXTGRID], FrameFile(job.output), phones, frame_rate, num_samples / rate)
        if picture:
            write_picture(paths[_PICTURE], FrameFile(job.output), phones, frame_rate)
        done.add(job.key)

    def write_archives() -> None:
        if not done:
            return
        for path, ending in archives.items():
            files = {job.key: job.outputs[endings.index(ending)] for job in jobs if job.key in done}
            write_archive(path, files)

    try:
        run_jobs(jobs, work)
    except typer.Exit:  # Some recordings failed; the archives still get the others.
        write_archives()
        raise
    write_archives()


def _plan_archives(folder: Path, endings: Sequence[str], shard: str | None) -> dict[Path, str]:
    """Each archive, with the ending of the files that it gathers."""
    part = f".{int(shard.split('/')[0])}" if shard else ""
    names = {_PPG: "ppg", _MFCC: "mfcc"}
    return {folder / f"{name}{part}.ark": ending for ending, name in names.items() if ending in endings}


def _check_jobs(jobs: Sequence[Job], ark: bool) -> None:
    """Refuse ids that Kaldi cannot hold, and outputs that would replace a TextGrid from elsewhere."""
    for job in jobs:
        if ark and job.key.split() != [job.key]:
            raise enhkit.ConfigError(f"a Kaldi id cannot hold spaces, as {job.key!r} does: give ids in a wav.scp")
        for path in job.outputs:
            if path.suffix == _TEXTGRID and path not in job.kept and is_foreign(path):
                raise enhkit.ConfigError(
                    f"{path} would be replaced, and it is not from this command; choose another -o"
                )


def _write_phones(path: Path, phones: Sequence[str]) -> None:
    content = "".join(f"{phone}\n" for phone in phones).encode()
    if path.exists() and path.read_bytes().split() != content.split():
        raise enhkit.ConfigError(f"{path} lists other classes than this model's; choose another -o, or delete it")
    with enhkit.atomic_path(path) as partial:
        partial.write_bytes(content)
