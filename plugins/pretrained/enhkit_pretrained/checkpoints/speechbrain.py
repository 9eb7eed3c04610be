"""SpeechBrain's SepFormer: its classes' arguments with SpeechBrain's defaults, and what each is here.

An argument's type holds the values that are reproduced, so any other is refused by name.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from torch import Tensor

from enhkit import ConfigError
from enhkit.config import convert
from enhkit_pretrained.checkpoints.hyperparams import Hyperparams, Instance
from enhkit_pretrained.checkpoints.reading import read_checkpoint
from enhkit_pretrained.checkpoints.weights import Conversion, Renames, named_tensors

HYPERPARAMS = "hyperparams.yaml"
MODULES = ("encoder", "masknet", "decoder")
_PACKAGE = "speechbrain.lobes.models.dual_path"

_RENAMES: Renames = [
    (r"pos_enc\.pe$", None),  # A table of sinusoids.
    (r"^encoder\.conv1d", "encoder.filters"),
    (r"^decoder", "decoder.filters"),
    (r"^masknet\.conv1d", "separator.bottleneck"),
    (r"^masknet\.prelu", "separator.output.activation"),
    (r"^masknet\.conv2d", "separator.output.spread"),
    (r"^masknet\.output\.0", "separator.output.value"),
    (r"^masknet\.output_gate\.0", "separator.output.gate"),
    (r"^masknet\.end_conv1x1", "separator.head"),
    (r"^masknet\.dual_mdl", "separator.blocks"),
    (r"^masknet", "separator"),
    (r"_mdl\.mdl", ""),
    (r"_linear\.w\.", ".linear."),
    (r"self_att\.att", "self_attn"),
    (r"pos_ffn\.ffn\.0", "linear1"),
    (r"pos_ffn\.ffn\.3", "linear2"),
    (r"(norm\d?)\.norm", r"\1"),
]

Arguments = TypeVar("Arguments")


@dataclass
class Encoder:
    kernel_size: int = 2
    out_channels: int = 64
    in_channels: Literal[1] = 1


@dataclass
class Decoder:
    in_channels: int
    out_channels: Literal[1]
    kernel_size: int
    bias: Literal[False]
    stride: int = 1
    padding: Literal[0] = 0


@dataclass
class SBTransformerBlock:
    num_layers: int
    d_model: int
    nhead: int
    d_ffn: int = 2048
    dropout: float = 0.1
    activation: Literal["relu", "gelu"] = "relu"
    use_positional_encoding: bool = False
    norm_before: bool = False
    attention_type: Literal["regularMHA"] = "regularMHA"

    def stack(self) -> dict[str, Any]:
        """The keys of the same `Stack` in enhkit."""
        return {
            "layers": self.num_layers,
            "heads": self.nhead,
            "hidden": self.d_ffn,
            "dropout": self.dropout,
            "activation": self.activation,
            "positions": self.use_positional_encoding,
            "norm_first": self.norm_before,
        }


@dataclass
class Dual_Path_Model:  # The class has SpeechBrain's name, by which it is matched.
    in_channels: int
    out_channels: int
    intra_model: Any
    inter_model: Any
    num_layers: int = 1
    norm: Literal["ln", "gln"] = "ln"  # Both are over an item's whole length.
    K: int = 200
    num_spks: int = 2
    skip_around_intra: bool = True
    linear_layer_after_inter_intra: bool = True
    use_global_pos_enc: Literal[False] = False
    max_length: int = 20000  # Only the global encoding reads it.


def find_files(path: Path) -> tuple[Path, list[Path]]:
    """The file of hyperparameters, and each module's file of weights.

    In an experiment, the hyperparameters lie two folders above the weights.
    """
    folder = path if path.is_dir() else path.parent
    places = [folder, *folder.absolute().parents[1:2]]
    candidates = [place / HYPERPARAMS for place in places] if path.is_dir() else [path]
    hyperparams = next((file for file in candidates if file.is_file()), None)
    if hyperparams is None:
        raise ConfigError(f"{path} holds no {HYPERPARAMS}")
    weights = [folder / f"{module}.ckpt" for module in MODULES]
    if missing := [file.name for file in weights if not file.is_file()]:
        raise ConfigError(f"{folder} lacks {', '.join(missing)}. Of an experiment, name a folder save/CKPT+...")
    return hyperparams, weights


def read_speechbrain(hyperparams: Path, weight_files: list[Path], rate: int | None) -> Conversion:
    """Read what `find_files` found. A `rate` from the user wins over the file's."""
    stated = Hyperparams(hyperparams)
    masknet = _arguments(stated.get("modules[masknet]"), Dual_Path_Model, "masknet")
    encoder = _arguments(stated.get("modules[encoder]"), Encoder, "encoder")
    decoder = _arguments(stated.get("modules[decoder]"), Decoder, "decoder")
    intra = _arguments(masknet.intra_model, SBTransformerBlock, "intra_model")
    inter = _arguments(masknet.inter_model, SBTransformerBlock, "inter_model")
    hop = encoder.kernel_size // 2
    if decoder.stride != hop:
        raise ConfigError(f"the decoder's stride is {decoder.stride}, and must be the encoder's, {hop}")
    if not rate and not stated.has("sample_rate"):
        raise ConfigError(f"{hyperparams} has no sample_rate: add --rate HZ")
    config = {
        "rate": rate or convert(stated.get("sample_rate"), int, "sample_rate"),
        "num_sources": masknet.num_spks,
        "encoder": {
            "name": "conv",
            "size": encoder.out_channels,
            "window": encoder.kernel_size,
            "hop": hop,
            "activation": "relu",
            "align": "valid",
        },
        "separator": {
            "name": "speechbrain-sepformer",
            "size": masknet.out_channels,
            "chunk": masknet.K,
            "blocks": masknet.num_layers,
            "intra": intra.stack(),
            "inter": inter.stack(),
            "project": masknet.linear_layer_after_inter_intra,
            "intra_residual": masknet.skip_around_intra,
        },
    }
    weights: dict[str, Tensor] = {}
    for module, file in zip(MODULES, weight_files, strict=True):
        weights |= named_tensors(read_checkpoint(file), f"{module}.")
    return Conversion("SpeechBrain's SepFormer", config, weights, _RENAMES)


def _arguments(value: Any, expected: type[Arguments], role: str) -> Arguments:
    """The arguments of `value`, which must be an instance of SpeechBrain's class of the same name as `expected`."""
    path = f"{_PACKAGE}.{expected.__name__}"
    if not isinstance(value, Instance) or value.path != path:
        found = value.path if isinstance(value, Instance) else repr(value)
        raise ConfigError(f"the {role} is {found}, and only {path} can be imported")
    try:
        return convert(value.arguments, expected)
    except ConfigError as error:
        raise ConfigError(f"the {role} has an option that is not reproduced here. {error}") from error
