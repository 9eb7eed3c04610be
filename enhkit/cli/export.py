"""`enhkit export`."""

from pathlib import Path
from typing import Annotated

import typer

from enhkit.cli.options import Overrides
from enhkit.errors import ConfigError
from enhkit.models.locate import locate_model


def export(
    model: Annotated[str, typer.Argument(help="A bundled model's name, a model folder or hf://owner/repo.")],
    output: Annotated[Path, typer.Argument(metavar="OUT.onnx", help="The file to write.")],
    channels: Annotated[
        int | None, typer.Option(min=1, max=64, help="Microphones, for a multichannel model; by default 2.")
    ] = None,
    streams: Annotated[
        bool, typer.Option("--streams", help="Take one hop of each of many streams a call. Name it M/streams.onnx.")
    ] = False,
    rate: Annotated[
        int | None,
        typer.Option(
            metavar="HZ", help="Take audio at this rate, as enhance does, and write the metadata to OUT.json."
        ),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Write a model as one ONNX file, waveform in and out, after checking it against torch."""
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise ConfigError(f"the output must be a file name that ends in .onnx, not {output}")
    folder = locate_model(model)

    from enhkit.export import export_onnx
    from enhkit.models.folder import load_model

    module = load_model(folder, overrides or ())
    agreement = export_onnx(module, output, channels, source=folder, streams=streams, rate=rate)
    takes = {0: "whole recordings of any length", 1: "a stream, one hop a call"}.get(
        agreement.max_hops, f"a stream, 1 to {agreement.max_hops} hops a call"
    )
    if streams:
        takes = "any number of streams, one hop of each a call"
    beside = "" if rate is None else f" and {output.with_suffix('.json')}"
    print(
        f"Wrote {output} ({output.stat().st_size / 1e6:.2f} MB){beside}. It takes {takes}, "
        f"and agreed with torch to {agreement.snr:.0f} dB over {agreement.calls} calls."
    )
