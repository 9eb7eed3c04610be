"""`enhkit.load`: finding a model, and choosing and opening its engine."""

from collections.abc import Iterable, Mapping, Sequence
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

CHUNK_LIMITS = (0.5, 3600.0)
TORCH, ONNXRUNTIME = "torch", "onnxruntime"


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
        device: Such as `cuda`.
        chunk_seconds: How much a non-causal model is given at a time.
        threads: For one call on onnxruntime. By default one, and for a non-causal graph any cores beyond four.
        workers: How many clips, or up to 4 chunks, onnxruntime runs at once. By default they fill the cores.
    """
    if not CHUNK_LIMITS[0] <= chunk_seconds <= CHUNK_LIMITS[1]:
        raise ConfigError(f"a chunk lasts {CHUNK_LIMITS[0]:g} to {CHUNK_LIMITS[1]:g} seconds, not {chunk_seconds:g}")
    for keyword, count in (("threads", threads), ("workers", workers)):
        if count is not None and count < 1:
            raise ConfigError(f"{keyword} must be at least 1, not {count}")
    if isinstance(overrides, Mapping | str):
        raise ConfigError(f"overrides are a list of KEY=VALUE texts, such as ['separator.gain=wf'], not {overrides!r}")
    overrides = list(overrides)
    device = str(device)
    open_plainly = partial(load, device=device, chunk_seconds=CHUNK_LIMITS[1], threads=threads, workers=workers)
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
        takes = schema_of(get_registry().load("engine", part.name)).types
        if model_overrides and not takes.keys() & {"module", "wrapped"}:
            raise ConfigError(f"{name} runs on {part.name}, with no torch model for {model_overrides[0]} to change")
        if device != "cpu" and not takes.keys() & {"device", "module", "wrapped"}:
            raise ConfigError(f"{name} runs on {part.name}, which uses the CPU alone, and not {device}")
        module = _load_module(path, model_overrides, device) if "module" in takes else None
        wrapped = open_plainly(path, [*model_overrides, f"engine={ONNXRUNTIME}"]) if "wrapped" in takes else None
        engine = part.build(
            "engine", path=path, threads=threads, spare_cores=spare_cores, device=device, module=module, wrapped=wrapped
        )
        backend = part.name.lower()
    elif overrides or device != "cpu":
        raise ConfigError("a module is used as it is: build it with the overrides, and move it with .to(device)")
    elif isinstance(model, Engine):
        name = backend = type(model).__name__
        engine = model
    else:
        name = type(model).__name__
        backend = TORCH
        engine = Part(TORCH).build("engine", module=model)
    return LoadedModel(name, engine, backend, load_module, chunk_seconds, workers if engine.parallel else 1)


def _is_for_engine(override: str) -> bool:
    return override.partition("=")[0].strip().split(".")[0] == "engine"


def _choose_engine(path: Path, overrides: Sequence[str], device: str) -> Part:
    stored: dict[str, Any] = {"engine": ONNXRUNTIME} if path.is_file() else read_folder_config(path)
    section = apply_overrides(stored, filter(_is_for_engine, overrides)).get("engine")
    part = Part(ONNXRUNTIME if section is None else section, "" if section is None else "engine")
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
