"""The sample rate of an ESPnet experiment, which its config does not state: `enh.sh` has it."""

import re
from pathlib import Path

from enhkit import ConfigError, EnhkitError
from enhkit.audio import MAX_RATE, MIN_RATE, audio_info, read_scp
from enhkit_espnet.catalog import ANY_RATE
from enhkit_espnet.settings import Settings

_PLACEHOLDER_RATE = 8000  # ESPnet writes this as `sample_rate` for any data.
_FALLBACK_RATE = 16000


def mixture_table(settings: Settings, split: str) -> Path | None:
    """The `wav.scp` of `train` or `valid`, from the recipe's folder. Entries are lists or `path,name,type`."""
    for entry in settings.take(f"{split}_data_path_and_name_and_type", [], list[list[str] | str]):
        words = entry.split(",") if isinstance(entry, str) else entry
        if words[1:2] == ["speech_mix"]:
            return Path(words[0])
    return None


def _rate_of_data(table: Path | None) -> int | None:
    """The rate of the table's first recording, if that can be read from here."""
    try:
        if table is None or not table.is_file():
            return None
        first = next(iter(read_scp(table).values()))
        return audio_info(first).rate
    except (EnhkitError, OSError, StopIteration):
        return None


def _rate_of_stats(settings: Settings) -> int | None:
    """The rate in the name of the statistics folder, such as `enh_stats_16k`."""
    found = re.search(r"enh_stats_(\d{1,6})(k?)\b", str(settings.peek("train_shape_file")), re.IGNORECASE)
    if not found:
        return None
    number, kilo = found.groups()
    return 1000 * int(number) if kilo else int(number)


def find_rate(settings: Settings, given: int | None) -> tuple[int, str | None]:
    """The rate, and the clue that it came from. The clue is `None` if the rate is only a guess."""
    conf = settings.section("separator_conf")
    stft_rate = settings.section("encoder_conf").peek("default_fs", None, int)
    any_rate = settings.peek("separator", "rnn").lower() in ANY_RATE
    always_48k = settings.section("model_conf").take("always_forward_in_48k", False)
    stated = settings.take("sample_rate", None, int)
    clues = {  # The most reliable first.
        "model_conf.always_forward_in_48k": 48000 if always_48k and not any_rate else None,
        "--rate": given,
        "encoder_conf.default_fs": stft_rate if any_rate else None,
        "the training audio": _rate_of_data(mixture_table(settings, "train")),
        "the name of the statistics folder": _rate_of_stats(settings),
        "preprocessor_conf.sample_rate": settings.section("preprocessor_conf").take("sample_rate", None, int),
        "separator_conf": conf.peek("sr", None, int) or conf.peek("sample_rate", None, int),
        "sample_rate": None if stated == _PLACEHOLDER_RATE else stated,
        "the encoder's default_fs": stft_rate,
    }
    for origin, rate in clues.items():
        if rate is not None:
            if not MIN_RATE <= rate <= MAX_RATE:
                raise ConfigError(f"{origin} gives a rate of {rate} Hz; give the right one with --rate")
            return rate, origin
    return stated or _FALLBACK_RATE, None
