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
    """What a metric's function is given: one source of one recording.

    Args:
        estimate: The processed waveform, float32 `(samples,)`.
        reference: The clean waveform, of the same length, or `None` if there is none.
        rate: Their sample rate in Hz.
        text: What is said, if there is a transcript.
    """

    estimate: np.ndarray
    reference: np.ndarray | None
    rate: int
    text: str | None = None


@dataclass(frozen=True)
class Metric:
    """A measure for `enhkit score` and for validation. Register one under the kind `metric`.

    Args:
        function: Gives a `Trial`'s score: a number, or one for each of `columns`. If it raises, that score is missing,
            with the message as its reason.
        needs: What it needs beside the estimate.
        higher_is_better: The direction of its scale.
        columns: The names of its values; by default, the name that it is registered under.
        improvement: The name of a further column for its gain over the unprocessed mixture.
        weight: Gives how much a recording counts in the mean; by default all count alike.
        modules: Optional modules that it imports.
        install: The command that installs those.
        worst: The score of a system's failure, such as a silent or absent estimate. Without it, `function` is given
            silence.
        large: Whether it loads a large model. It then gets worker processes of its own, so that memory does not add up.

    Examples:
        >>> def peak_error(trial):
        ...     return float(np.abs(trial.estimate - trial.reference).max())
        >>> PEAK_ERROR = Metric(peak_error, higher_is_better=False)
        >>> PEAK_ERROR.function(Trial(np.zeros(8), np.ones(8), 16000))
        1.0
    """

    function: Callable[[Trial], float | Sequence[float]]
    needs: Literal["reference", "text", "nothing"] = "reference"
    higher_is_better: bool = True
    columns: tuple[str, ...] = ()
    improvement: str | None = None
    weight: Callable[[Trial], float] | None = None
    modules: tuple[str, ...] = ()
    install: str = ""
    worst: float | None = None
    large: bool = False

    def unavailable(self, given: Sequence[str]) -> str | None:
        """Say why the metric cannot run.

        Args:
            given: Which of `"reference"` and `"text"` the data has.

        Returns:
            A phrase that starts with "needs", or `None` if it can run.
        """
        if self.needs not in (*given, "nothing"):
            return "needs references (--ref)" if self.needs == "reference" else "needs transcripts (--text)"
        absent = [module for module in self.modules if not find_spec(module)]
        return f"needs {', '.join(absent)}; install with: {self.install or 'pip'}" if absent else None


def load_metric(name: str) -> Metric:
    """Import a registered metric.

    Args:
        name: A name from `enhkit list metric`.

    Returns:
        The metric.

    Raises:
        ConfigError: There is none of that name.
    """
    metric = get_registry().load("metric", name)
    if not isinstance(metric, Metric):
        raise ConfigError(f"the metric {name!r} must be an enhkit.metrics.Metric, not a {type(metric).__name__}")
    return metric


def metric_columns(names: Sequence[str], gains: bool = False) -> dict[str, bool]:
    """List the columns that some metrics give.

    Args:
        names: Registered metrics.
        gains: Whether to add the columns for gains over the mixture, such as `si_snri`.

    Returns:
        Whether higher is better, by column.

    Examples:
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
    if "text" in given:
        usual.append("wer")
    others = get_registry().names("metric") if "all" in names else []
    metrics = {name: load_metric(name) for name in usual + others}
    reasons = {
        name: metric.unavailable(given) for name, metric in metrics.items() if metric.needs in (*given, "nothing")
    }
    chosen = [name for name, reason in reasons.items() if not reason]
    notes = [f"{name} is left out: it {reason}" for name, reason in reasons.items() if reason]
    if not chosen:
        raise ConfigError(f"there is nothing to measure without references (--ref): {'; '.join(notes)}")
    return chosen, notes
