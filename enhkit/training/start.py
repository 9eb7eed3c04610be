"""The model that a run starts from: a new one, or a trained one with changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from enhkit.config import to_plain
from enhkit.errors import ConfigError
from enhkit.interfaces import Model
from enhkit.models.folder import build_model, load_model


@dataclass
class Start:
    """`inherited` are the tensors that came from `init`; `fresh` names the others. `init_config` is its config."""

    model: Model
    fresh: list[str]
    inherited: dict[str, Tensor] = field(default_factory=dict)
    init_config: dict[str, Any] | None = None

    @property
    def needs_preparing(self) -> bool:
        return bool(self.fresh) or not self.inherited


def merge(base: Any, changes: Any, rivals: Mapping[str, Sequence[str]]) -> Any:
    """`base` with `changes` laid over it, section by section. A part with another name starts from nothing.

    `rivals` are keys that state one thing in two ways: giving one drops what `base` has under the others.
    """
    if isinstance(base, Mapping) and isinstance(changes, str) and base.get("name") == changes:
        return base
    if isinstance(base, list) and isinstance(changes, Mapping) and set(changes) <= set(map(str, range(len(base)))):
        return [merge(item, changes[str(at)], rivals) if str(at) in changes else item for at, item in enumerate(base)]
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    if changes.get("name", base.get("name")) != base.get("name"):
        return changes
    dropped = {rival for key, value in changes.items() if value is not None for rival in rivals.get(key, ())}
    kept = {key: value for key, value in base.items() if key not in dropped}
    return kept | {key: merge(kept.get(key), value, rivals) for key, value in changes.items()}


def starting_model(
    config: Mapping[str, Any] | str | None, init: str | None, init_config: Mapping[str, Any] | None = None
) -> Start:
    """Build the model that a run starts from.

    Args:
        config: The config's `model` section. With `init`, it holds only the keys to change in that model's config.
        init: A trained model whose weights are taken over, or `None` for new weights.
        init_config: For a resumed run, the config that `init` had when it began. `init` is then not opened, since it
            may have changed, and the weights are left for the checkpoint to fill.

    Returns:
        An object with the `model`, the `inherited` tensors by name, and the names of the `fresh` ones.

    Raises:
        ConfigError: Neither is given, or the weights of `init` do not fit the changed model.
    """
    if init is None:
        if config is None:
            raise ConfigError("the config needs a `model` section, or `init`, a trained model to fine-tune")
        model = build_model(config)
        return Start(model, list(model.state_dict()))
    try:
        source = load_model(init) if init_config is None else build_model(init_config)
    except ConfigError as error:
        raise ConfigError(f"init: {error}") from error
    source_config = to_plain(source.config)
    model = build_model(merge(source_config, config or {}, source.rival_keys))
    if init_config is not None:
        return Start(model, list(model.state_dict()), init_config=source_config)
    inherited = model.inherit(source.state_dict())
    wanted = model.state_dict()
    inherited = {name: value for name, value in inherited.items() if name in wanted}
    for name, value in inherited.items():
        if value.shape != wanted[name].shape:
            raise ConfigError(
                f"the weights of init ({init}) do not fit the model section: {name} is {tuple(value.shape)} there "
                f"and {tuple(wanted[name].shape)} here. Leave out the keys that change sizes, or remove init"
            )
    if not inherited.keys() & dict(model.named_parameters()):
        raise ConfigError(f"the model section keeps none of the weights of init ({init}): remove one of the two")
    model.load_state_dict(inherited, strict=False)
    return Start(model, [name for name in wanted if name not in inherited], inherited, source_config)
