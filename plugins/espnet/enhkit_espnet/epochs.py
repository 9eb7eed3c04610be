"""Converting ESPnet's epochs to enhkit's. ESPnet cuts recordings into overlapping chunks, and enhkit does not."""

from pathlib import Path

from enhkit import EnhkitError
from enhkit.audio import audio_info, read_scp
from enhkit_espnet.rate import mixture_table
from enhkit_espnet.settings import Settings

#: At most this many recordings are opened, to learn their lengths.
MEASURED_RECORDINGS = 200


def epoch_ratio(settings: Settings, seconds: float | None) -> float:
    """How many of enhkit's epochs have as many items of `seconds` as one of ESPnet's."""
    if settings.peek("iterator_type") != "chunk" or seconds is None:
        return 1.0
    shift = settings.take("chunk_shift_ratio", 0.5)
    if shift <= 0:
        raise ValueError("chunk_shift_ratio must be above 0")
    if settings.peek("num_iters_per_epoch", None, int):  # The run is then counted in steps.
        return 1.0
    lengths = [duration / seconds for duration in _durations(mixture_table(settings, "train"))]  # In chunks.
    items_if_short = 0 if settings.peek("chunk_discard_short_samples", True) else 1
    espnet_items = sum((length - 1) // shift + 1 if length > 1 else items_if_short for length in lengths)
    enhkit_items = sum(max(1, round(length)) for length in lengths)
    ratio = espnet_items / enhkit_items if espnet_items else 1 / shift
    if ratio != 1:
        basis = "on the training audio" if espnet_items else "for recordings much longer than a chunk"
        settings.notes.append(
            f"max_epoch and patience are multiplied by {ratio:.2g}: ESPnet's chunks overlap and enhkit's do not, "
            f"so {basis} its epoch has that many times the steps"
        )
    return ratio


def _durations(table: Path | None) -> list[float]:
    """The seconds of recordings from all over the table; none if it cannot be read from here."""
    try:
        sources = list(read_scp(table).values()) if table and table.is_file() else []
        stride = len(sources) // MEASURED_RECORDINGS + 1
        return [audio_info(source).seconds for source in sources[::stride]]
    except (EnhkitError, OSError):
        return []
