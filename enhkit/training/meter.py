"""Weighted means of a model's statistics, and the speed of a run."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from enhkit.interfaces import Step
from enhkit.training.cluster import gather


def _stacked(scalars: list[Tensor | float]) -> Tensor:
    """One float64 vector on the CPU."""
    return torch.stack([torch.as_tensor(scalar).reshape(()) for scalar in scalars]).cpu().double()


class Meter:
    """Weighted means by name. Values stay on their device until `means` is called, so adding one never waits."""

    def __init__(self, ranks: int = 1) -> None:
        self.ranks = ranks
        self.records: dict[str, list[tuple[Tensor | float, Tensor | float]]] = defaultdict(list)

    def add(self, step: Step, loss_name: str = "loss") -> None:
        for name, value in {loss_name: step.loss, **step.stats}.items():
            self.record(name, value, step.weight)

    def record(self, name: str, value: Tensor | float, weight: Tensor | float = 1.0) -> None:
        self.records[name].append((value.detach() if isinstance(value, Tensor) else value, weight))

    def means(self) -> dict[str, float]:
        """The means over all ranks since the last call. Every rank must call it."""
        sums = {}
        for name, records in self.records.items():
            values = _stacked([value for value, _ in records])
            weights = _stacked([weight for _, weight in records])
            weighted = torch.where(weights > 0, values * weights, 0)  # A value without weight may be NaN.
            sums[name] = (float(weighted.sum()), float(weights.sum()))
        self.records.clear()
        totals: dict[str, tuple[float, float]] = {}
        for part in gather(sums, self.ranks):
            for name, (total, weight) in part.items():
                before = totals.get(name, (0.0, 0.0))
                totals[name] = (before[0] + total, before[1] + weight)
        return {name: total / weight if weight else float("nan") for name, (total, weight) in totals.items()}


class Pace:
    """Items a second, and the share of the time that went on waiting for data."""

    def __init__(self, batch_size: int) -> None:
        self.batch_size = batch_size
        self.since = time.perf_counter()
        self.waited = 0.0
        self.steps = 0

    @contextmanager
    def waiting(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.waited += time.perf_counter() - began

    @contextmanager
    def paused(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.since += time.perf_counter() - began

    def restart(self) -> dict[str, float]:
        """The figures since the last call."""
        seconds = max(time.perf_counter() - self.since, 1e-9)
        figures = {"items_per_second": self.steps * self.batch_size / seconds, "waiting": self.waited / seconds}
        self.since = time.perf_counter()
        self.waited = 0.0
        self.steps = 0
        return figures
