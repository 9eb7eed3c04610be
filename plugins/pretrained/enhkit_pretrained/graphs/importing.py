"""From graphs and their description to a model folder."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx

import enhkit
from enhkit import ConfigError, Traits
from enhkit.config import apply_overrides, convert, read_config, to_plain, write_config
from enhkit.inference import OnnxSession
from enhkit_pretrained.graphs import fastenhancer
from enhkit_pretrained.graphs.deepfilternet import DeepFilterEngine, Settings
from enhkit_pretrained.graphs.deepfilternet_files import read_deepfilternet
from enhkit_pretrained.graphs.described import DescribedEngine, Stage, graph_file
from enhkit_pretrained.graphs.description import Description
from enhkit_pretrained.graphs.reading import input_shapes, read_graph
from enhkit_pretrained.graphs.trial import check_result
from enhkit_pretrained.places import CONFIG, WEIGHTS, check_folder

DESCRIPTIONS = Path(__file__).parents[1] / "bundled/descriptions"
DEEPFILTERNET = "deepfilternet"


def import_graphs(paths: Sequence[Path], kind: str, overrides: Sequence[str], folder: Path, force: bool) -> Traits:
    """Write a model folder, once the graphs have been found to run as `kind` says: a name, or a description's file."""
    if (folder / WEIGHTS).exists():
        raise ConfigError(f"{folder} holds a torch model: choose another folder")
    inputs = list(paths)
    engine_class: Any
    if kind.lower() == DEEPFILTERNET:
        keys, files = read_deepfilternet(paths)
        options = {"settings": _convert(keys, overrides, Settings, "config.ini")}
        engine_class = DeepFilterEngine
        name = DEEPFILTERNET
    else:
        inputs.append(_description_file(kind))
        description, files = _read_described(paths, inputs[-1], overrides)
        options = {"description": description}
        engine_class = DescribedEngine
        name = "described"
    check_folder(folder, [CONFIG, *files], inputs, force)

    with tempfile.TemporaryDirectory() as scratch:
        _write_files(files, Path(scratch))
        try:
            engine = engine_class(Path(scratch), 1, **options)
            check_result(engine)
        except ValueError as error:
            raise ConfigError(str(error)) from error
    (folder / CONFIG).unlink(missing_ok=True)  # If the rest fails, no old config describes the new graphs.
    _write_files(files, folder)
    write_config({"format": 1, "engine": {"name": name, **to_plain(options)}}, folder / CONFIG)
    return engine.traits


def _description_file(kind: str) -> Path:
    """The bundled description of that name, or else the file at that path."""
    shipped = {path.stem: path for path in sorted(DESCRIPTIONS.glob("*.yaml"))}
    path = shipped.get(kind.lower(), Path(kind).expanduser())
    if not path.is_file():
        raise ConfigError(f"--as {kind} is neither a YAML file nor one of {', '.join([DEEPFILTERNET, *shipped])}")
    return path


def _convert(keys: Mapping[str, Any], overrides: Sequence[str], schema: type, origin: str) -> Any:
    try:
        return convert(apply_overrides(keys, overrides), schema)
    except ConfigError as error:
        raise ConfigError(f"{origin}: {error}") from error


def _read_described(
    paths: Sequence[Path], file: Path, overrides: Sequence[str]
) -> tuple[Description, dict[str, bytes]]:
    """The description in `file`, and the contents of its graphs by their names in a model folder."""
    keys = read_config(file)
    models = [(path, read_graph(path)) for path in paths]
    if file == DESCRIPTIONS / "fastenhancer.yaml":
        keys = fastenhancer.adapt(keys, models[0][1])
        for key in ("rate", "hop"):
            if key not in apply_overrides(keys, overrides):
                raise ConfigError(f"{paths[0]} is no size of FastEnhancer whose {key} is known: add --set {key}=NUMBER")
    description: Description = _convert(keys, overrides, Description, str(file))
    if len(models) != len(description.graphs):
        raise ConfigError(f"{file.name} describes {len(description.graphs)} graph(s), and {len(models)} were given")

    files = {}
    for index, role in enumerate(description.graphs):
        path, model = models.pop(_first_with_input(models, role.input))
        content = model.SerializeToString()
        Stage(OnnxSession(content), str(path), role, description)  # Checked here, where its name is the user's.
        files[graph_file(index)] = content
    return description, files


def _first_with_input(models: Sequence[tuple[Path, onnx.ModelProto]], name: str) -> int:
    """The index of the first graph with this input, so that graphs may be given in any order.

    If none has it, the index is 0, and checking that graph reports the missing input.
    """
    return next((index for index, (_, model) in enumerate(models) if name in input_shapes(model)), 0)


def _write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        with enhkit.atomic_path(folder / name) as partial:
            partial.write_bytes(content)
