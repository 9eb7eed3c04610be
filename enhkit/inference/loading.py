"""`enhkit.load`: finding a model, and choosing and opening its engine."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from enhkit.config import Part, apply_overrides
from enhkit.config.signatures import schema_of
from enhkit.console import count_cores
from enhkit.errors import ConfigError
from enhkit.inference.chunks import CHUNK_SECONDS, MAX_WORKERS
from enhkit.inference.engine import Engine
from enhkit.inference.model import LoadedModel
from enhkit.inference.ownership import owns_graph
from enhkit.installation import saying_what_to_install
from enhkit.models.locate import WEIGHTS, absent_plugins, locate_model, read_folder_config
from enhkit.registry import get_registry

if TYPE_CHECKING:
    from enhkit.interfaces import Model

MIN_CHUNK_SECONDS = 0.5
MAX_CHUNK_SECONDS = 3600.0
TORCH = "torch"
ONNXRUNTIME = "onnxruntime"
#: The arguments that `load` gives an engine itself.
SUPPLIED = {"path", "threads", "spare_cores", "device", "module", "wrapped"}


def load(
    model: "str | Path | Model | Engine" = "denoise",
    overrides: Iterable[str] = (),
    *,
    device: str = "cpu",
    chunk_seconds: float = CHUNK_SECONDS,
    threads: int | None = None,
    workers: int | None = None,
) -> LoadedModel:
    """Open a model for arrays, files and streams.

    A folder runs on the engine that its config names. If it names none, it runs on onnxruntime if it holds its own
    export as `model.onnx`, unless the overrides or the device need torch.

    Args:
        model: A bundled model's name, a model folder, an `.onnx` file or `hf://owner/repo`. Or an engine or a module
            that you built, which is used where and as it is: put a module in evaluation mode first.
        overrides: Changes to the config, such as `["separator.gain=wf"]` or `["engine=torch"]`.
        device: Where torch runs the model, such as `cuda`.
        chunk_seconds: How much audio a non-causal model is given at a time, from 0.5 to 3600.
        threads: For one call on onnxruntime. By default one, and for a non-causal graph also any cores beyond four.
        workers: How many clips, or up to 4 chunks, onnxruntime runs at once. By default they fill the cores.

    Returns:
        The model, with methods such as `enhance`, `separate` and `stream`.

    Raises:
        ConfigError: The model cannot be found or opened, or an argument does not suit it.

    Examples:
        >>> import numpy as np
        >>> model = load("denoise")
        >>> model
        <enhkit model denoise on onnxruntime>
        >>> model.enhance(np.zeros(16000), rate=16000).shape
        (16000,)
    """
    _check_arguments(overrides, chunk_seconds, threads, workers)
    overrides = list(overrides)
    device = str(device)
    # An engine that wraps a model cuts the chunks itself.
    load_wrapped = partial(load, device=device, chunk_seconds=MAX_CHUNK_SECONDS, threads=threads, workers=workers)
    spare_cores = 0 if threads or workers else max(count_cores() - MAX_WORKERS, 0)
    threads = threads or 1
    workers = workers or max(count_cores() // threads, 1)

    load_module = None
    if isinstance(model, str | Path):
        name = str(model)
        path = locate_model(model).absolute()
        model_overrides = [override for override in overrides if not _is_for_engine(override)]
        if (path / WEIGHTS).is_file():
            load_module = partial(_load_module, path, model_overrides, device)
        part = _choose_engine(path, overrides, device)
        arguments = schema_of(get_registry().load("engine", part.name)).types.keys()
        if device != "cpu" and not arguments & {"device", "module", "wrapped"}:
            raise ConfigError(f"{name} runs on {part.name}, which uses the CPU alone, and not {device}")
        with _naming_engine_keys(model_overrides, arguments - SUPPLIED):
            if model_overrides and not arguments & {"module", "wrapped"}:
                raise ConfigError(f"{name} runs on {part.name}, with no torch model for {model_overrides[0]} to change")
            module = _load_module(path, model_overrides, device) if "module" in arguments else None
            for_wrapped = [*model_overrides, f"engine={ONNXRUNTIME}"]
            wrapped = load_wrapped(path, for_wrapped) if "wrapped" in arguments else None
        engine = part.build(
            "engine", path=path, threads=threads, spare_cores=spare_cores, device=device, module=module, wrapped=wrapped
        )
        backend = part.name.lower()
    elif overrides or device != "cpu":
        raise ConfigError("a module is used as it is: build it with the overrides, and move it with .to(device)")
    elif isinstance(model, Engine):
        name = type(model).__name__
        backend = name
        engine = model
    else:
        name = type(model).__name__
        backend = TORCH
        engine = Part(TORCH).build("engine", module=model)
    return LoadedModel(name, engine, backend, load_module, chunk_seconds, workers if engine.parallel else 1)


def _check_arguments(overrides: Iterable[str], chunk_seconds: float, threads: int | None, workers: int | None) -> None:
    if not MIN_CHUNK_SECONDS <= chunk_seconds <= MAX_CHUNK_SECONDS:
        raise ConfigError(
            f"a chunk lasts {MIN_CHUNK_SECONDS:g} to {MAX_CHUNK_SECONDS:g} seconds, not {chunk_seconds:g}"
        )
    for keyword, count in (("threads", threads), ("workers", workers)):
        if count is not None and count < 1:
            raise ConfigError(f"{keyword} must be at least 1, not {count}")
    if isinstance(overrides, Mapping | str):
        raise ConfigError(f"overrides are a list of KEY=VALUE texts, such as ['separator.gain=wf'], not {overrides!r}")


@contextmanager
def _naming_engine_keys(model_overrides: Sequence[str], engine_keys: set[str]) -> Iterator[None]:
    """Add to an error that an override may lack its `engine.`."""
    try:
        yield
    except ConfigError as error:
        for override in model_overrides:
            if override.partition("=")[0].strip() in engine_keys:
                raise ConfigError(f"{str(error).rstrip('.')}. Did you mean engine.{override.strip()}?") from error
        raise


def _is_for_engine(override: str) -> bool:
    key = override.partition("=")[0].strip()
    return key.split(".")[0] == "engine"


def _choose_engine(path: Path, overrides: Sequence[str], device: str) -> Part:
    stored: dict[str, Any] = {"engine": ONNXRUNTIME} if path.is_file() else read_folder_config(path)
    section = apply_overrides(stored, filter(_is_for_engine, overrides)).get("engine")
    part = Part(ONNXRUNTIME, "") if section is None else Part(section, "engine")
    if part.name.lower() == ONNXRUNTIME and (path / WEIGHTS).is_file():
        needs_torch = device != "cpu" or not all(map(_is_for_engine, overrides))
        if needs_torch or not owns_graph(path, stored):
            return Part(TORCH)
    try:
        get_registry().find("engine", part.name)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}{absent_plugins(stored)}") from error
    return part


@saying_what_to_install()
def _load_module(path: Path, overrides: Sequence[str], device: str) -> "Model":
    from enhkit.inference.torch_engine import check_device
    from enhkit.models.folder import load_model

    return load_model(path, overrides).to(check_device(device))
