"""Parts of a model that a run leaves as they are."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from torch import nn

from enhkit.errors import ConfigError
from enhkit.registry import hint


def freeze(model: nn.Module, patterns: Sequence[str]) -> list[nn.Module]:
    """Stop the named modules and parameters from learning, and return the modules.

    Names are dotted paths, as in the model's `state_dict`, and may hold the wildcards `*` and `?`.
    """
    parts: dict[str, nn.Module | nn.Parameter] = {
        **dict(model.named_modules(remove_duplicate=False)),
        **dict(model.named_parameters(remove_duplicate=False)),
    }
    del parts[""]
    modules = []
    for pattern in patterns:
        matched = [part for name, part in parts.items() if fnmatchcase(name, pattern)]
        if not matched:
            depth = pattern.count(".")
            advice = hint(pattern, [name for name in parts if name.count(".") == depth])
            raise ConfigError(f"trainer.freeze: the model has no part named {pattern!r}. {advice}")
        for part in matched:
            part.requires_grad_(False)
        modules += [part for part in matched if isinstance(part, nn.Module)]
    return modules
