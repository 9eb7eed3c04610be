"""`enhkit export`."""

from pathlib import Path
from typing import Annotated

import typer

from enhkit.cli.options import Overrides
from enhkit.errors import ConfigError
from enhkit.models.locate import locate_model


def export(
    model: Annotated[str, typer.Argument(help="A name from `enhkit list bundled`, a model folder or hf://owner/repo.")],
    output: Annotated[Path, typer.Argument(metavar="OUT.onnx", help="The file to write.")],
    channels: Annotated[
        int | None,
        typer.Option(
            min=1, max=64, metavar="N", help="The number of microphones, for a multichannel model. Default: 2."
        ),
    ] = None,
    streams: Annotated[
        bool,
        typer.Option(
            "--streams",
            help="Write a graph that serves many live streams in each call. "
            "Saved as streams.onnx in the model's folder, it is used by `model.streams`.",
        ),
    ] = False,
    rate: Annotated[
        int | None,
        typer.Option(
            metavar="HZ",
            help="Build resampling into the graph, so that it takes audio at this rate. Also writes OUT.json.",
        ),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Write a model as one ONNX file that takes and gives waveforms. Its output is checked against PyTorch's."""
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise ConfigError(f"the output must be a file name that ends in .onnx, not {output}")
    folder = locate_model(model)

    from enhkit.export import export_onnx
    from enhkit.models.folder import load_model

    module = load_model(folder, overrides or ())
    agreement = export_onnx(module, output, channels, source=folder, streams=streams, rate=rate)
    if streams:
        takes = "any number of streams, one hop of each a call"
    elif agreement.max_hops == 0:
        takes = "whole recordings of any length"
    elif agreement.max_hops == 1:
        takes = "a stream, one hop a call"
    else:
        takes = f"a stream, 1 to {agreement.max_hops} hops a call"
    beside = "" if rate is None else f" and {output.with_suffix('.json')}"
    print(
        f"Wrote {output} ({output.stat().st_size / 1e6:.2f} MB){beside}. It takes {takes}, "
        f"and agreed with torch to {agreement.snr:.0f} dB over {agreement.calls} calls."
    )
