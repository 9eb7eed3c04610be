"""Registered metrics in validation, and the figure that chooses the best model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from enhkit.errors import ConfigError
from enhkit.interfaces import Batch, Model
from enhkit.metrics import Trial, load_metric, metric_columns
from enhkit.registry import get_registry
from enhkit.training.config import TrainerConfig
from enhkit.training.task import waveform_lengths

#: Statistics of the built-in models that should rise.
RISING_STATS = ("si_snr", "accuracy")


@dataclass(frozen=True)
class Monitor:
    """`figure` chooses the best model, and `metrics` are all that validation computes."""

    figure: str
    should_rise: bool
    metrics: list[str]

    @staticmethod
    def of(config: TrainerConfig) -> "Monitor":
        metrics = [name.lower() for name in config.metrics]
        figure = config.monitor
        try:
            if figure not in RISING_STATS and figure not in metric_columns(metrics):
                metrics += _metrics_that_give(figure.lower())
            columns = metric_columns(metrics)
        except ConfigError as error:
            raise ConfigError(f"trainer.metrics: {error}") from error
        if figure.lower() in columns:
            figure = figure.lower()
        elif figure.lower() in metrics:  # It has several columns, and the first is its main one.
            figure = next(iter(metric_columns([figure.lower()])))
        if config.mode is not None:
            should_rise = config.mode == "max"
        elif figure in columns:
            should_rise = columns[figure]
        elif figure.endswith("loss") or figure in RISING_STATS:
            should_rise = figure in RISING_STATS
        else:
            raise ConfigError(
                f"trainer.monitor: {figure!r} is no registered metric, so say whether it should fall or rise: "
                "set trainer.mode to min or max"
            )
        return Monitor(figure, should_rise, list(dict.fromkeys(metrics)))

    def cost(self, stats: dict[str, float]) -> float:
        """The figure with the sign that makes lower better; infinite if it is missing or not finite."""
        value = stats.get(self.figure, np.nan)
        if not np.isfinite(value):
            return np.inf
        return -value if self.should_rise else value

    def value(self, cost: float) -> float:
        """The reverse of `cost`."""
        return -cost if self.should_rise else cost


def _metrics_that_give(figure: str) -> list[str]:
    """The metric of that name, or the one with that column, as `dnsmos` has `dnsmos_sig`."""
    related = [name for name in get_registry().names("metric") if figure.startswith(name)]
    return [name for name in related if name == figure or figure in metric_columns([name])]


def check_metrics(names: Sequence[str], has_references: bool) -> None:
    """Refuse a metric that cannot run on the validation data."""
    for name in names:
        metric = load_metric(name)
        if metric.needs == "text":
            raise ConfigError(f"the metric {name} needs transcripts, which validation data does not hold")
        if metric.needs == "reference" and not has_references:
            raise ConfigError(
                f"the metric {name} needs references, and the validation data has none: "
                "give data.valid that has them, or choose a metric that needs none, such as dnsmos"
            )
        if reason := metric.unavailable(["reference"]):
            raise ConfigError(f"the metric {name} {reason}")


def waveform_pairs(model: Model, batch: Batch) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each item and channel, the estimates as the saved model gives them and the references, both `(S, N)`."""
    _, estimates, references = model.step_with_estimates(batch)
    predicted = model.predict(batch)
    if "estimates" in predicted and predicted["estimates"].shape == references.shape:
        estimates = predicted["estimates"]  # Those of the loss may have been given the references' level.
    if estimates.ndim == 3:
        estimates = estimates[:, :, None]
        references = references[:, :, None]
    lengths = waveform_lengths(batch)
    for item in range(len(estimates)):
        end = None if lengths is None else int(lengths[item])
        for channel in range(estimates.shape[2]):
            ours = estimates[item, :, channel, :end].float().cpu().numpy()
            yield ours, references[item, :, channel, :end].float().cpu().numpy()


def why_unscored(name: str, estimates: np.ndarray, references: np.ndarray, rate: int) -> str:
    """The metric's own reason for giving no score to these signals, `(S, N)`."""
    try:
        value = load_metric(name).function(Trial(estimates[0], references[0], rate))
    except Exception as error:  # A metric says by any exception that it cannot score.
        return str(error)
    return f"it gives {value}"
