"""`enhkit ppg-check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import enhkit
from enhkit.cli import printable
from enhkit.config import convert, read_config

# Without a config, the audio is framed as the default model frames it.
_SAMPLES_PER_MS = 16
_DEFAULT_HOP_MS = 10
_MIN_HOP_MS = 0.1
_MAX_HOP_MS = 25  # The length of its window.


def ppg_check(
    audio: Annotated[
        Path, typer.Argument(metavar="AUDIO", help="A folder, where a file's stem is its id, or a wav.scp.")
    ],
    labels: Annotated[
        list[Path], typer.Argument(metavar="LABELS...", help="Kaldi text or archives, CTM, TextGrid, .lab, or folders.")
    ],
    config: Annotated[
        Path | None, typer.Option(help="A training config: its model and data.train.labels replace the defaults.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="N|FILE", help="A count, or a phones.txt. Default: ARPAbet and SIL.")
    ] = None,
    hop_ms: Annotated[float | None, typer.Option(help="The hop of labels that have one value a frame.")] = None,
    first_label: Annotated[int | None, typer.Option(help="The id of the first class: 1, or 0 for pdf ids.")] = None,
    max_gap: Annotated[int | None, typer.Option(help="How many frames may be trimmed. Default: 5.")] = None,
    tier: Annotated[str | None, typer.Option(help="The TextGrid tier that holds the phones.")] = None,
    ids: Annotated[Path | None, typer.Option(help="Check only the ids in this file, one a line.")] = None,
) -> None:
    """Check a corpus's phone labels against its audio, as training does, and list every offender on stdout.

    The exit status is 1 if there is one. Without --config, frames are --hop-ms apart, or 10 ms.
    """
    from enhkit_ppg.corpus import Corpus, Labels
    from enhkit_ppg.model import find_classifier

    if config:
        model, options = _from_config(config)
    else:
        model = _default_model(hop_ms)
        options = {}
    if classes is not None:
        model["classes"] = int(classes) if classes.isdecimal() else {"file": classes}
    given = {"path": labels, "hop_ms": hop_ms, "first_label": first_label, "max_gap": max_gap, "tier": tier}
    options |= {key: value for key, value in given.items() if value is not None}
    checked = convert(options, Labels)
    classifier = find_classifier(enhkit.build_model(model))
    corpus = Corpus(audio, checked, classifier.space, classifier.phones, ids)
    notes = [f"{name}: note: it has no alignment, and is left out" for name in corpus.unaligned]
    for line in corpus.offenders + notes:
        print(printable(line))
    frames = sum(len(utterance.phones) for utterance in corpus.utterances)
    print(
        f"{len(corpus.utterances)} usable ({frames} frames, {corpus.num_trimmed} trimmed), "
        f"{len(corpus.offenders)} at fault, {len(corpus.unaligned)} without an alignment"
    )
    if corpus.offenders:
        raise typer.Exit(1)


def _default_model(hop_ms: float | None) -> dict[str, Any]:
    if hop_ms is None or not _MIN_HOP_MS <= hop_ms <= _MAX_HOP_MS:
        hop_ms = _DEFAULT_HOP_MS
    return {"name": "ppg", "encoder": {"name": "mfcc", "hop": round(_SAMPLES_PER_MS * hop_ms)}}


def _from_config(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `model` section and the options of `data.train.labels`."""
    config = read_config(path)
    model = config.get("model")
    if isinstance(model, str):
        model = {"name": model}
    if not isinstance(model, dict):
        raise enhkit.ConfigError(f"{path} has no `model` section")
    section: Any = config
    for key in ("data", "train", "labels"):
        section = section.get(key) if isinstance(section.get(key), dict) else {}
    return model, section
