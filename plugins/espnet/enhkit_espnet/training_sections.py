"""From an ESPnet config to the sections of a training config other than `model`. Defaults here are ESPnet's."""

import math
import re

from enhkit_espnet.epochs import epoch_ratio
from enhkit_espnet.rate import mixture_table
from enhkit_espnet.settings import Section, Settings

_DEFAULT_CHUNK_SAMPLES = 500
#: The entries of `best_model_criterion` that enhkit's `monitor` can stand for.
_MONITORS = (["valid", "loss", "min"], ["valid", "si_snr", "max"])


def _seconds(settings: Settings, rate: int) -> float | None:
    """The length of a training item, or `None` for whole recordings."""
    if settings.take("iterator_type", "sequence") != "chunk":
        segment = settings.section("preprocessor_conf").take("speech_segment", None, int)
        samples = segment or settings.take("speech_segment", None, int)
        return samples / rate if samples else None
    stated = settings.take("chunk_length", _DEFAULT_CHUNK_SAMPLES, int | str)  # A number, a list or a range.
    lengths = [int(number) for number in re.findall(r"\d+", str(stated))]
    if len(lengths) != 1:
        settings.notes.append("chunk_length: all chunks have the longest of these lengths")
    chunk_rate = settings.take("chunk_default_fs", None, int) or rate
    return max(lengths, default=_DEFAULT_CHUNK_SAMPLES) / chunk_rate


def _data(settings: Settings, seconds: float | None, accumulate: int) -> Section:
    data = {}
    for split in ("train", "valid"):
        table = mixture_table(settings, split)
        if table is None:
            settings.notes.append(f"the config names no {split} data: set data.{split}.path to its Kaldi directory")
        data[split] = {"name": "kaldi", "path": str(table.parent) if table else f"data/{split}", "seconds": seconds}
    return data | {
        "batch_size": settings.take("batch_size", 20) * accumulate,
        "workers": settings.take("num_workers", 1),
    }


def _optimizer(settings: Settings) -> Section:
    name = settings.take("optim", "adadelta").lower()
    conf = settings.section("optim_conf")
    if name not in ("adam", "adamw", "sgd"):
        settings.notes.append(f"optim: adam at its default rate stands in for {name!r}, which enhkit lacks")
        return {"name": "adam", "lr": 1e-3}
    section = {"name": name, "lr": conf.take("lr", 0.1 if name == "sgd" else 1e-3)}
    section["weight_decay"] = conf.take("weight_decay", 0.01 if name == "adamw" else 0.0)
    if name == "sgd":
        return section | {"momentum": conf.take("momentum", 0.0)}
    return section | {"betas": conf.take("betas", [0.9, 0.999], list[float]), "eps": conf.take("eps", 1e-8)}


def _epochs(count: int, ratio: float) -> int:
    """ESPnet's epochs as enhkit's."""
    return math.ceil(count * ratio)


def _schedule(settings: Settings, optimizer: Section, ratio: float) -> Section:
    """The `schedule` section. For `noamlr` it also changes the optimiser's `lr`, to the peak of that schedule."""
    name = settings.take("scheduler", "constant").lower()
    conf = settings.section("scheduler_conf")
    warmup = conf.take("warmup_steps", 25000.0) if name.startswith(("warmup", "noam")) else 0
    section: Section = {"name": "constant", "warmup_steps": int(warmup)}
    if name.endswith("reducelronplateau"):
        conf.accept(mode="min")
        # ESPnet waits for one validation more than its patience, here and before stopping.
        return section | {
            "name": "plateau",
            "factor": conf.take("factor", 0.1),
            "patience": _epochs(conf.take("patience", 10) + 1, ratio),
        }
    if name == "noamlr":
        optimizer["lr"] /= max(conf.take("model_size", 320.0) * warmup, 1) ** 0.5
    if name in ("noamlr", "warmuplr"):
        return section | {"name": "noam"}
    if name != "constant":
        settings.notes.append(f"scheduler: a cosine decay over the whole run stands in for {name!r}")
        return section | {"name": "cosine"}
    return section


def _trainer(settings: Settings, accumulate: int, ratio: float) -> Section:
    epochs = settings.take("max_epoch", 40)
    iterations = settings.take("num_iters_per_epoch", None, int)
    section: Section = {"max_epochs": _epochs(epochs, ratio), "validate_every": "epoch"}
    if iterations:
        steps = max(1, iterations // max(accumulate, 1))
        section = {"max_steps": epochs * steps, "validate_every": steps}
    patience = settings.take("patience", None, int)
    best = settings.peek("best_model_criterion", [], list[list[str]])
    supported = [criterion for criterion in best if criterion in _MONITORS]
    monitor = supported[0][1] if supported else "loss"
    if supported == best:
        settings.take("best_model_criterion")
    settings.accept(val_scheduler_criterion=["valid", monitor], early_stopping_criterion=["valid", "loss", "min"])
    settings.accept(grad_clip_type=2, keep_nbest_models=1, train_dtype="float32")
    return section | {
        "monitor": monitor,
        "patience": None if patience is None else _epochs(patience + 1, ratio),
        "clip": max(settings.take("grad_clip", 5.0), 0),
        "accumulate": accumulate,
        "precision": 16 if settings.take("use_amp", False) else 32,
        "average": 0,
    }


def training_sections(settings: Settings, rate: int) -> Section:
    """The sections `data`, `optimizer`, `schedule` and `trainer`, and the `seed`."""
    accumulate = settings.take("accum_grad", 1)
    optimizer = _optimizer(settings)
    seconds = _seconds(settings, rate)
    ratio = epoch_ratio(settings, seconds)
    return {
        "data": _data(settings, seconds, accumulate),
        "optimizer": optimizer,
        "schedule": _schedule(settings, optimizer, ratio),
        "trainer": _trainer(settings, accumulate, ratio),
        "seed": settings.take("seed", 0),
    }
