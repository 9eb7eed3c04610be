"""Reading DeepFilterNet's published files: three graphs and `config.ini`, loose or in an archive."""

import configparser
import math
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from enhkit import ConfigError
from enhkit_pretrained.graphs.deepfilternet import GRAPHS
from enhkit_pretrained.graphs.reading import parse_graph
from enhkit_pretrained.graphs.unrolling import with_state
from enhkit_pretrained.places import refuse_pointer

INI = "config.ini"
_NAMES = (*GRAPHS, INI)
_LARGEST_BYTES = 2**30  # A larger member of an archive is not read.
_DECAY_DIGITS = 3  # The makers round the decay to this many digits, or to more if that gives 1.
_DOUBLE_DIGITS = 16


def read_deepfilternet(paths: Sequence[Path]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The engine's settings, and the contents of its graphs by file name."""
    contents: dict[str, bytes] = {}
    for path in paths:
        contents |= _read_files(path)
    if missing := [name for name in _NAMES if name not in contents]:
        raise ConfigError(
            f"{', '.join(missing)} not found: give DeepFilterNet3_onnx.tar.gz, or a folder with {', '.join(_NAMES)}"
        )
    settings = _read_settings(contents[INI])
    graphs = {}
    for name, (inputs, outputs) in GRAPHS.items():
        graph = parse_graph(contents[name], name)
        graphs[name] = with_state(graph, name, inputs, outputs).SerializeToString()
    return settings, graphs


def _read_files(path: Path) -> dict[str, bytes]:
    if path.is_dir():
        folder = path if (path / INI).is_file() else path / "tmp/export"  # Where the archive unpacks to.
        files = [folder / name for name in _NAMES]
    elif path.suffix in (".onnx", ".ini"):
        files = [path, path.with_name(INI)]
    else:
        return _read_archive(path)
    return {file.name: file.read_bytes() for file in files if file.is_file()}


def _read_archive(path: Path) -> dict[str, bytes]:
    refuse_pointer(path)
    contents = {}
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                wanted = name in _NAMES and member.isfile() and member.size < _LARGEST_BYTES
                if wanted and (file := archive.extractfile(member)):
                    contents[name] = file.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise ConfigError(f"{path} is not a whole tar archive, such as DeepFilterNet3_onnx.tar.gz") from error
    return contents


def _read_settings(content: bytes) -> dict[str, Any]:
    ini = configparser.ConfigParser(interpolation=None)
    try:
        ini.read_string(content.decode("utf-8-sig"), INI)
        if (model := ini["train"]["model"].lower()) != "deepfilternet3":
            raise ValueError(f"the model is {model}, and only deepfilternet3 can be imported")
        keys = dict(ini["deepfilternet"]) | dict(ini["df"])
        if int(keys["conv_lookahead"]) != int(keys["df_lookahead"]):
            raise ValueError("conv_lookahead and df_lookahead must be equal")
        return {
            "rate": int(keys["sr"]),
            "hop": int(keys["hop_size"]),
            "window": int(keys["fft_size"]),
            "bands": int(keys["nb_erb"]),
            "least_band_bins": int(keys["min_nb_erb_freqs"]),
            "filter_bins": int(keys["nb_df"]),
            "filter_frames": int(keys["df_order"]),
            "look_ahead": int(keys["df_lookahead"]),
            "decay": _decay(keys),
        }
    except KeyError as error:
        raise ConfigError(f"{INI} lacks {error}") from error
    except (configparser.Error, ValueError, ArithmeticError) as error:
        raise ConfigError(f"{INI}: {error}") from error


def _decay(keys: dict[str, str]) -> float:
    """The running means' decay from one frame to the next: as stated, or from their time constant."""
    if "norm_alpha" in keys:
        return float(keys["norm_alpha"])
    exact = math.exp(-int(keys["hop_size"]) / int(keys["sr"]) / float(keys["norm_tau"]))
    rounded = (round(exact, digits) for digits in range(_DECAY_DIGITS, _DOUBLE_DIGITS))
    return next((decay for decay in rounded if decay < 1), exact)
