"""`enhkit import-onnx`."""

from typing import Annotated

import typer

from enhkit.cli import OutputFolder
from enhkit_pretrained.places import Force, locate


def import_onnx(
    graphs: Annotated[
        list[str],
        typer.Argument(
            metavar="GRAPH...", help="ONNX files or DeepFilterNet's archive: paths or hf://owner/repo/file."
        ),
    ],
    kind: Annotated[
        str,
        typer.Option(
            "--as",
            metavar="KIND|FILE.yaml",
            help="gtcrn, fastenhancer, ul-unas, dtln, deepfilternet, or a description of your own.",
        ),
    ],
    output: OutputFolder,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the description.")
    ] = None,
    force: Force = False,
) -> None:
    """Turn another project's streaming ONNX graph into a model folder."""
    from enhkit_pretrained.graphs.importing import import_graphs

    paths = [locate(graph, ["*.onnx", "config.ini"]) for graph in graphs]
    traits = import_graphs(paths, kind, overrides or [], output, force)
    latency = 1000 * traits.latency / traits.rate
    print(f"Wrote the model {output}: {traits.rate} Hz, a hop of {traits.hop} samples, {latency:g} ms of latency.")
