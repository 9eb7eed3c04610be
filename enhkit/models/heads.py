"""Heads: other models attached to the enhancement model's output."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor, nn

from enhkit.config import Part
from enhkit.errors import ConfigError
from enhkit.interfaces import Batch, Model, Signal
from enhkit.models.folder import load_model
from enhkit.registry.catalog import hint


@dataclass
class HeadConfig:
    """Give `init`, a trained model to copy, or `model`, the config of a new one.

    `input` is `estimates` or an earlier head. `loss` is `match` (bring the head's result on the estimate close to
    its result on the reference; needs no labels), `own` (the head's own loss and data fields) or `none`.
    """

    init: str | None = None
    model: Part | None = None
    input: str = "estimates"
    frozen: bool = True
    loss: Literal["match", "own", "none"] = "match"
    weight: float = 1.0


def _load(name: str, init: str) -> Model:
    try:
        return load_model(init)
    except ConfigError as error:
        raise ConfigError(f"heads.{name}.init: {error}") from error


def _keep_weights(head: nn.Module, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Let a trained head be added to a stored model: where the stored weights lack it, it keeps its own."""
    if not any(name.startswith(prefix) for name in weights):
        weights.update(head.state_dict(prefix=prefix))


class Head(nn.Module):
    def __init__(self, name: str, config: HeadConfig, offered: Mapping[str, Signal]) -> None:
        super().__init__()
        if (config.init is None) == (config.model is None):
            raise ValueError(f"heads.{name} needs either `init`, a trained model, or `model`, the config of a new one")
        self.is_new = config.init is None
        self.model: Model = config.model.build("model") if config.model else _load(name, str(config.init))
        # The stored config describes the head in full, so the folder does not depend on where `init` pointed.
        config.model = self.model.config = config.model or self.model.config
        config.init = None
        self.config = config
        if self.model.takes is None or self.model.gives is None:
            raise ValueError(f"heads.{name}: the model {config.model.name} states no `takes` and `gives`")
        self.takes, self.gives = self.model.takes, self.model.gives
        if config.input not in offered:
            raise ValueError(
                f"heads.{name}.input: nothing earlier is named {config.input}. {hint(config.input, offered)}"
            )
        if replace(offered[config.input], field=self.takes.field) != self.takes:
            raise ValueError(f"heads.{name} takes {self.takes}, and its input is {offered[config.input]}")
        if config.loss == "match" and not config.frozen:
            raise ValueError(f"heads.{name}: a head that trains on `match` learns to ignore its input; use loss: own")
        if not self.is_new:
            self.register_load_state_dict_pre_hook(_keep_weights)
        if config.frozen:
            self.model.requires_grad_(False)
        self.train()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.config.frozen)

    def feed(self, batch: Batch, signal: tuple[Tensor, Tensor | None]) -> Batch:
        return batch.with_field(self.takes.field, *signal)


class Heads(nn.Module):
    """Heads in the order given. With several sources, each source is an item of the heads' batch."""

    def __init__(self, configs: Mapping[str, HeadConfig], rate: int, num_sources: int) -> None:
        super().__init__()
        offered = {"estimates": Signal("estimates", rate)}
        self.named: dict[str, Head] = {}
        #: The heads that add to the loss.
        self.trained: dict[str, Head] = {}
        for name, config in configs.items():
            if not str(name).isidentifier() or name in (*offered, "enhanced") or hasattr(self, name):
                raise ValueError(f"a head cannot be named {name!r}")
            if config.loss == "own" and num_sources > 1:
                raise ValueError(f"heads.{name}: labels belong to one source, so loss: own needs num_sources: 1")
            self.named[name] = head = Head(name, config, offered)
            self.add_module(name, head)
            offered[name] = head.gives
            if config.loss != "none":
                self.trained[name] = head

    @property
    def fields(self) -> dict[str, str]:
        return {
            field: f"the head {name} trains on it: {advice}"
            for name, head in self.trained.items()
            if head.config.loss == "own"
            for field, advice in head.model.fields.items()
            if field != head.takes.field
        }

    def _signal(self, name: str, results: dict[str, Batch]) -> tuple[Tensor, Tensor | None]:
        field = self.named[name].gives.field if name in self.named else name
        result = self._result(name, results)
        return result[field], result.lengths(field)

    def _result(self, name: str, results: dict[str, Batch]) -> Batch:
        """A head's prediction, made on demand along with those that feed it."""
        if name not in results:
            head = self.named[name]
            results[name] = head.model.predict(head.feed(Batch({}), self._signal(head.config.input, results)))
        return results[name]

    @staticmethod
    def _start(waveforms: Tensor, lengths: Tensor | None) -> dict[str, Batch]:
        lengths = None if lengths is None else lengths.repeat_interleave(waveforms.shape[1])
        return {"estimates": Batch({"estimates": waveforms.flatten(0, 1)}, {"estimates": lengths})}

    def predict(self, waveforms: Tensor, lengths: Tensor | None) -> Iterator[tuple[str, Tensor, Tensor | None]]:
        """Each head's main result as `(name, (B, S, ...), lengths)`."""
        results = self._start(waveforms, lengths)
        for name in self.named:
            value, sizes = self._signal(name, results)
            yield name, value.unflatten(0, waveforms.shape[:2]), None if sizes is None else sizes[:: waveforms.shape[1]]

    def prepare(self, batches: Iterable[tuple[Batch, Tensor]]) -> None:
        """Let new heads fit their statistics, on the references."""
        for name, head in self.named.items():
            if head.is_new and head.config.frozen:
                raise ConfigError(f"model.heads.{name} is frozen and untrained: give it `init`, or set frozen: false")
            if head.is_new:
                head.model.prepare(
                    head.feed(batch, self._signal(head.config.input, self._start(clean, batch.lengths("mixture"))))
                    for batch, clean in batches
                )

    def forward(
        self, batch: Batch, estimates: Tensor, references: Tensor, rescale: bool = False
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The weighted sum of the heads' losses, and their statistics.

        `rescale` first gives each estimate its reference's level and sign, for when the other losses leave them free.
        """
        lengths = batch.lengths("mixture")
        if rescale:
            sign = torch.where((estimates * references).sum(-1, keepdim=True) < 0, -1, 1)
            ours, theirs = (signal.square().sum(-1, keepdim=True) for signal in (estimates, references))
            estimates = estimates * sign * ((theirs + 1e-12) / (ours + 1e-12)).sqrt()
        heard, clean = self._start(estimates, lengths), self._start(references, lengths)
        total = estimates.new_zeros(())
        stats: dict[str, Tensor] = {}
        for name, head in self.trained.items():
            if head.config.loss == "own":
                step = head.model(head.feed(batch, self._signal(head.config.input, heard)))
                loss = step.loss
                stats |= {f"{name}_{key}": value for key, value in step.stats.items()}
            else:
                with torch.no_grad():
                    target = self._result(name, clean)
                loss = head.model.compare(self._result(name, heard), target)
            total = total + head.config.weight * loss
            stats[f"{name}_loss"] = loss.detach()
        return total, stats
