"""What a metric is, and choosing metrics by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

import numpy as np

from enhkit.errors import ConfigError
from enhkit.registry import get_registry


@dataclass(frozen=True)
class Trial:
    """One source of one recording. Both waveforms are float32 `(samples,)` of equal length."""

    estimate: np.ndarray
    reference: np.ndarray | None
    rate: int
    text: str | None = None


@dataclass(frozen=True)
class Metric:
    """A measure for `enhkit score`. If `function` raises, that score is missing, with the message as its reason."""

    #: Returns a number, or one for each of `columns`.
    function: Callable[[Trial], float | Sequence[float]]
    needs: Literal["reference", "text", "nothing"] = "reference"
    higher_is_better: bool = True
    #: The names of its values; by default, the name that it is registered under.
    columns: tuple[str, ...] = ()
    #: The name of a further column for its gain over the unprocessed mixture.
    improvement: str | None = None
    #: How much a recording counts in the mean; by default all count alike.
    weight: Callable[[Trial], float] | None = None
    #: Optional modules that it imports, and the command that installs them.
    modules: tuple[str, ...] = ()
    install: str = ""
    #: The score of a system's failure, such as a silent or absent estimate. Without it, `function` is given silence.
    worst: float | None = None
    #: Whether it loads a large model. It then gets worker processes of its own, so that memory does not add up.
    large: bool = False

    def unavailable(self, given: Sequence[str]) -> str | None:
        """Why it cannot run, if `given` lists which of `reference` and `text` there are."""
        if self.needs not in (*given, "nothing"):
            return "needs references (--ref)" if self.needs == "reference" else "needs transcripts (--text)"
        absent = [module for module in self.modules if not find_spec(module)]
        return f"needs {', '.join(absent)}; install with: {self.install or 'pip'}" if absent else None


def load_metric(name: str) -> Metric:
    metric = get_registry().load("metric", name)
    if not isinstance(metric, Metric):
        raise ConfigError(f"the metric {name!r} must be an enhkit.metrics.Metric, not a {type(metric).__name__}")
    return metric


def metric_columns(names: Sequence[str], gains: bool = False) -> dict[str, bool]:
    """The columns that these metrics give, each with whether higher is better. `gains` adds those over the mixture.

    >>> metric_columns(["stoi", "wer"])
    {'stoi': True, 'wer': False}
    """
    columns: dict[str, bool] = {}
    for name in names:
        metric = load_metric(name)
        columns |= dict.fromkeys(metric.columns or [name], metric.higher_is_better)
        if gains and metric.improvement:
            columns[metric.improvement] = metric.higher_is_better
    return columns


def choose_metrics(names: Sequence[str], given: Sequence[str], narrow_band: bool) -> tuple[list[str], list[str]]:
    """The metrics to compute, and a note on each that is left out. One that is named and cannot run is an error.

    Without `names`, they are the usual ones for what is `given`; `all` is every one that can run.
    """
    names = [name.lower() for name in names]
    if names and "all" not in names:
        for name in names:
            if reason := load_metric(name).unavailable(given):
                raise ConfigError(f"the metric {name} {reason}")
        return list(dict.fromkeys(names)), []
    pesq = "pesq_nb" if narrow_band else "pesq_wb"
    usual = [pesq, "stoi", "estoi", "si_snr", "sdr"] if "reference" in given else ["dnsmos"]
    usual += ["wer"] * ("text" in given)
    metrics = {name: load_metric(name) for name in usual + (get_registry().names("metric") if names else [])}
    reasons = {
        name: metric.unavailable(given) for name, metric in metrics.items() if metric.needs in (*given, "nothing")
    }
    chosen = [name for name, reason in reasons.items() if not reason]
    notes = [f"{name} is left out: it {reason}" for name, reason in reasons.items() if reason]
    if not chosen:
        raise ConfigError(f"there is nothing to measure without references (--ref): {'; '.join(notes)}")
    return chosen, notes
