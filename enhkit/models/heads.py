"""Heads: other models attached to the enhancement model's output."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor, nn

from enhkit.config import Part
from enhkit.errors import ConfigError
from enhkit.interfaces import Batch, Model, Signal, is_runnable
from enhkit.models.folder import load_model
from enhkit.models.holding import hold
from enhkit.registry.catalog import hint
from enhkit.traits import Traits


@dataclass
class HeadConfig:
    """One entry under `model.heads` in a config. Give either `init` or `model`.

    Args:
        init: A trained model to copy.
        model: The config of a new one.
        input: What it reads: `estimates`, or the name of an earlier head.
        frozen: Keep its weights fixed.
        loss: `match` brings its result on the estimate close to its result on the reference, and needs no labels.
            `own` uses its own loss and data fields. `none` adds no loss.
        weight: The factor of that loss.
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
    """One attached model. `offered` describes the signals that it may read, by name."""

    def __init__(self, name: str, config: HeadConfig, offered: Mapping[str, Signal]) -> None:
        super().__init__()
        if (config.init is None) == (config.model is None):
            raise ValueError(f"heads.{name} needs either `init`, a trained model, or `model`, the config of a new one")
        self.is_new = config.init is None
        self.model: Model = config.model.build("model") if config.model else _load(name, str(config.init))
        # The stored config describes the head in full, so the folder does not depend on where `init` pointed.
        config.model = config.model or self.model.config
        self.model.config = config.model
        config.init = None
        self.config = config
        if self.model.takes is None or self.model.gives is None:
            raise ValueError(f"heads.{name}: the model {config.model.name} states no `takes` and `gives`")
        self.takes = self.model.takes
        self.gives = self.model.gives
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
        super().train(mode and not self.config.frozen)
        if self.config.frozen:
            hold(self.model)
        return self

    def feed(self, batch: Batch, signal: tuple[Tensor, Tensor | None]) -> Batch:
        """`batch` with `signal`, a tensor and its lengths, as the field that the head reads."""
        return batch.with_field(self.takes.field, *signal)


class Heads(nn.Module):
    """Heads in the order given. Each channel of each source is an item of the heads' batch.

    `traits` are those of the model that they are attached to. A head that takes inputs gets that model's.
    """

    def __init__(self, configs: Mapping[str, HeadConfig], traits: Traits) -> None:
        super().__init__()
        self._input_names = list(traits.inputs)
        offered = {"estimates": Signal("estimates", traits.rate)}
        self.named: dict[str, Head] = {}
        #: The heads that add to the loss.
        self.trained: dict[str, Head] = {}
        for name, config in configs.items():
            if not str(name).isidentifier() or name in (*offered, "enhanced") or hasattr(self, name):
                raise ValueError(f"a head cannot be named {name!r}")
            if config.loss == "own" and traits.num_sources > 1:
                raise ValueError(f"heads.{name}: labels belong to one source, so loss: own needs num_sources: 1")
            if config.loss == "own" and traits.out_channels:
                raise ValueError(f"heads.{name}: loss: own needs a separator that gives one channel")
            head = Head(name, config, offered)
            self.named[name] = head
            wanted = head.model.traits.inputs if is_runnable(head.model) else {}
            for input_name, kind in wanted.items():
                if traits.inputs.get(input_name) != kind:
                    raise ValueError(f"heads.{name} takes the {kind} input {input_name}, and the separator does not")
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
        """The main result of the head `name`, or the estimates, with its lengths."""
        field = self.named[name].gives.field if name in self.named else name
        result = self._result(name, results)
        return result[field], result.lengths(field)

    def _result(self, name: str, results: dict[str, Batch]) -> Batch:
        """A head's prediction, made on demand along with those that feed it."""
        if name not in results:
            head = self.named[name]
            signal = self._signal(head.config.input, results)
            results[name] = head.model.predict(head.feed(results["estimates"], signal))
        return results[name]

    def _start(self, batch: Batch, waveforms: Tensor) -> dict[str, Batch]:
        """The results so far: `waveforms`, `(B, S, [C,] N)`, one to an item, each beside its inputs from `batch`."""
        copies = waveforms.shape[1:-1].numel()

        def repeat(value: Tensor | None) -> Tensor | None:
            return None if value is None else value.repeat_interleave(copies, 0)

        start = Batch({"estimates": waveforms.flatten(0, -2)}, {"estimates": repeat(batch.lengths("mixture"))})
        for name in self._input_names:
            start = start.with_field(name, batch[name].repeat_interleave(copies, 0), repeat(batch.lengths(name)))
        return {"estimates": start}

    def predict(self, batch: Batch, estimates: Tensor) -> Iterator[tuple[str, Tensor, Tensor | None]]:
        """Each head's main result for the `estimates` of `batch`, as `(name, (B, S, [C,] ...), lengths)`."""
        results = self._start(batch, estimates)
        leading = estimates.shape[:-1]
        copies = leading[1:].numel()
        for name in self.named:
            value, lengths = self._signal(name, results)
            item_lengths = None if lengths is None else lengths[::copies]
            yield name, value.unflatten(0, leading), item_lengths

    def check_trainable(self) -> None:
        for head in self.trained.values():
            if head.config.loss == "own":
                head.model.check_trainable()

    def inherit(self, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Of a trained model's `weights`, drop those of heads that name an `init` of their own, which wins."""
        kept = dict(weights)
        for name, head in self.named.items():
            stored = [key for key in weights if key.startswith(f"heads.{name}.")]
            if head.is_new:
                head.is_new = not stored
            else:
                for key in stored:
                    del kept[key]
        return kept

    def prepare(self, batches: Iterable[tuple[Batch, Tensor]]) -> None:
        """Let new heads fit their statistics, on the references."""
        for name, head in self.named.items():
            if head.is_new and head.config.frozen:
                raise ConfigError(f"model.heads.{name} is frozen and untrained: give it `init`, or set frozen: false")
            if head.is_new:
                head.model.prepare(
                    head.feed(batch, self._signal(head.config.input, self._start(batch, clean)))
                    for batch, clean in batches
                )

    def forward(self, batch: Batch, estimates: Tensor, references: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The weighted sum of the heads' losses, and their statistics. The waveforms are `(B, S, [C,] N)`."""
        enhanced = self._start(batch, estimates)
        clean = self._start(batch, references)
        total = estimates.new_zeros(())
        stats: dict[str, Tensor] = {}
        for name, head in self.trained.items():
            if head.config.loss == "own":
                step = head.model(head.feed(batch, self._signal(head.config.input, enhanced)))
                loss = step.loss
                stats |= {f"{name}_{key}": value for key, value in step.stats.items()}
            else:
                with torch.no_grad():
                    target = self._result(name, clean)
                loss = head.model.compare(self._result(name, enhanced), target)
            total = total + head.config.weight * loss
            stats[f"{name}_loss"] = loss.detach()
        return total, stats
