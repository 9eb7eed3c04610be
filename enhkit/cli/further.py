"""`--with NAME=PATH`: a model's further inputs, from the command line to the keywords of `run_blocks`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from enhkit.audio import AudioReader
from enhkit.cli.recordings import Origin
from enhkit.errors import ConfigError, InputError
from enhkit.inference import LoadedModel, downmix_blocks


def parse_further(arguments: Sequence[str] | None, model: LoadedModel) -> dict[str, Path]:
    """The path for each of `model`'s further inputs. A `ConfigError` names one that is missing, unknown or repeated."""
    paths: dict[str, Path] = {}
    for argument in arguments or ():
        name, _, path = argument.partition("=")
        if not name or not path:
            raise ConfigError(f"--with takes NAME=PATH, such as far_end=loudspeaker.wav, not {argument}")
        if name in paths:
            raise ConfigError(f"--with {name} is given twice")
        paths[name] = Path(path).expanduser()  # Not every shell expands a ~ that follows an equals sign.
    try:
        model.traits.check_inputs(paths)
    except ConfigError as error:
        options = " ".join(f"--with {name}=PATH" for name in model.traits.inputs)
        raise ConfigError(f"{model.name}: {error}; " + (f"give {options}" if options else "leave --with out")) from None
    return paths


@contextmanager
def open_further(
    sources: Mapping[str, Origin], model: LoadedModel, rate: int
) -> Iterator[dict[str, np.ndarray | Iterator[np.ndarray]]]:
    """Each input at `rate`: an aligned one as blocks that are read when needed, a once input as one array."""
    with ExitStack() as stack:
        inputs: dict[str, np.ndarray | Iterator[np.ndarray]] = {}
        for name, source in sources.items():
            with _naming(name):
                reader = stack.enter_context(AudioReader(source))
                inputs[name] = reader.read(rate) if model.traits.inputs[name] == "once" else _blocks(name, reader, rate)
        yield inputs


def _blocks(name: str, reader: AudioReader, rate: int) -> Iterator[np.ndarray]:
    with _naming(name):
        yield from (block[:, None] for block in downmix_blocks(reader.blocks(rate), rate))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"--with {name}: {error}") from None
