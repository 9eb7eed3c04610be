"""Asteroid's models: their arguments with Asteroid's defaults, and what each is here.

An argument's type holds the values that are reproduced, so any other is refused by name.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from enhkit_pretrained.checkpoints.weights import Renames
from enhkit_pretrained.networks.common import MaskActivation
from enhkit_pretrained.networks.dccrn import Bound
from enhkit_pretrained.networks.dptnet import InnerActivation

GlobalNormName = Literal["gLN", "GlobLN"]

COMMON_RENAMES: Renames = [
    (r"\.torch_window$", None),
    (r"^encoder\.encoder\.", None),  # SuDoRM-RF holds its filters under two names.
    (r"\.filterbank\._filters$", ".filters.weight"),
    (r"^masker\.", "separator."),
    (r"\.gamma$", ".weight"),
    (r"\.beta$", ".bias"),
]
_BOTTLENECK: Renames = [(r"bottleneck\.0", "bottleneck.norm"), (r"bottleneck\.1", "bottleneck.linear")]
_GATED_OUTPUT: Renames = [
    (r"first_out\.0", "output.activation"),
    (r"first_out\.1", "output.spread"),
    (r"net_out\.0", "output.value"),
    (r"net_gate\.0", "output.gate"),
]


def _stft_size(n_filters: int) -> int:
    """Asteroid's STFT gives the real parts of `n_filters / 2 + 1` bins, and then their imaginary parts."""
    return n_filters + 2


@dataclass(kw_only=True)
class AsteroidModel:
    """The `model_args` of one of Asteroid's models. `renames` lead from its tensors' names to enhkit's."""

    n_src: int
    renames: ClassVar[Renames]

    def encoder(self) -> dict[str, Any]:
        """The `encoder` section of the same model in enhkit."""
        raise NotImplementedError

    def separator(self) -> dict[str, Any]:
        """Its `separator` section."""
        raise NotImplementedError

    def rearrange(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """The weights, after the changes that renaming alone cannot make."""
        return weights


@dataclass(kw_only=True)
class FilterbankModel(AsteroidModel):
    """The filters of an STFT are among the weights, like learned ones."""

    n_filters: int
    kernel_size: int
    stride: int | None = None
    fb_name: Literal["FreeFB", "free", "STFTFB", "stft"] = "FreeFB"
    encoder_activation: Literal["relu", "linear"] | None = None
    in_chan: int | None = None
    out_chan: int | None = None

    def encoder(self) -> dict[str, Any]:
        is_stft = self.fb_name.lower().startswith("stft")
        size = _stft_size(self.n_filters) if is_stft else self.n_filters
        for name, stated in (("in_chan", self.in_chan), ("out_chan", self.out_chan)):
            if stated not in (None, size):
                raise ValueError(f"{name}: expected the filterbank's {size}, not {stated}")
        return {
            "name": "conv",
            "size": size,
            "window": self.kernel_size,
            "hop": self.stride or self.kernel_size // 2,
            "activation": self.encoder_activation or "linear",
            "align": "valid",
        }


@dataclass(kw_only=True)
class ConvTasNet(FilterbankModel):
    n_blocks: int = 8
    n_repeats: int = 3
    bn_chan: int = 128
    hid_chan: int = 512
    skip_chan: int | None = 128
    conv_kernel_size: int = 3
    norm_type: GlobalNormName = "gLN"
    mask_act: Literal["relu", "sigmoid", "tanh", "linear"] = "sigmoid"
    causal: Literal[False] = False

    renames = [
        *_BOTTLENECK,
        (r"\.TCN\.", ".blocks."),
        (r"shared_block\.0", "expand"),
        (r"shared_block\.1", "first_activation"),
        (r"shared_block\.2", "first_norm"),
        (r"shared_block\.3", "depthwise"),
        (r"shared_block\.4", "second_activation"),
        (r"shared_block\.5", "second_norm"),
        (r"res_conv", "project"),
        (r"mask_net\.0", "activation"),
        (r"mask_net\.1", "head.linear"),
    ]

    def separator(self) -> dict[str, Any]:
        return {
            "name": "tcn",
            "size": self.bn_chan,
            "hidden": self.hid_chan,
            "skip": self.skip_chan or 0,
            "kernel": self.conv_kernel_size,
            "blocks": self.n_blocks,
            "repeats": self.n_repeats,
            "activation": self.mask_act,
        }

    def rearrange(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """`tcn` has one projection for a block's residual and its skip output, and no residual in its last block."""
        joined = dict(weights)
        last = f"masker.TCN.{self.n_blocks * self.n_repeats - 1}."
        for name, skip in weights.items():
            residual = name.replace("skip_conv", "res_conv")
            if residual != name and residual in weights:
                del joined[name]
                joined[residual] = skip if name.startswith(last) else torch.cat([weights[residual], skip])
        return joined


@dataclass(kw_only=True)
class DualPathModel(FilterbankModel):
    chunk_size: int = 100
    hop_size: int | None = None
    n_repeats: int = 6
    norm_type: GlobalNormName = "gLN"
    bidirectional: bool | Literal[0, 1] = True
    dropout: float = 0.0

    def separator(self) -> dict[str, Any]:
        return {
            "chunk": self.chunk_size,
            "hop": self.hop_size or self.chunk_size // 2,
            "blocks": self.n_repeats,
            "bidirectional": bool(self.bidirectional),
            "dropout": self.dropout,
        }


@dataclass(kw_only=True)
class DPRNNTasNet(DualPathModel):
    bn_chan: int = 128
    hid_size: int = 128
    rnn_type: Literal["lstm", "gru"] = "lstm"
    num_layers: int = 1
    use_mulcat: bool = False
    mask_act: MaskActivation = "sigmoid"

    renames = [
        *_BOTTLENECK,
        *_GATED_OUTPUT,
        (r"\.net\.", ".blocks."),
        (r"_RNN\.rnn2", ".gate.rnn"),
        (r"_RNN\.rnn1?", ".rnn.rnn"),
        (r"_linear", ".linear"),
        (r"mask_net", "head"),
    ]

    def separator(self) -> dict[str, Any]:
        return super().separator() | {
            "name": "asteroid-dprnn",
            "size": self.bn_chan,
            "hidden": self.hid_size,
            "layers": self.num_layers,
            "cell": self.rnn_type,
            "gated": self.use_mulcat,
            "activation": self.mask_act,
        }


@dataclass(kw_only=True)
class DPTNet(DualPathModel):
    n_heads: int = 4
    ff_hid: int = 256
    ff_activation: InnerActivation = "relu"
    encoder_activation: Literal["relu", "linear"] | None = "relu"
    mask_act: MaskActivation = "relu"

    renames = [
        *_GATED_OUTPUT,
        (r"layers\.(\d+)\.0", r"intra.\1"),
        (r"layers\.(\d+)\.1", r"inter.\1"),
        (r"\.mha\.", ".attention."),
        (r"norm_mha", "attention_norm"),
        (r"recurrent", "rnn.rnn"),
        (r"norm_ff", "rnn_norm"),
        (r"input_layer", "widen"),
        (r"in_norm", "norm"),
    ]

    def separator(self) -> dict[str, Any]:
        return super().separator() | {
            "name": "asteroid-dptnet",
            "heads": self.n_heads,
            "hidden": self.ff_hid,
            "inner_activation": self.ff_activation,
            "activation": self.mask_act,
        }


@dataclass(kw_only=True)
class SuDORMRFNet(FilterbankModel):
    bn_chan: int = 128
    num_blocks: int = 16
    upsampling_depth: int = 4
    mask_act: MaskActivation = "softmax"

    improved: ClassVar[bool] = False
    renames = [
        (r"\.ln\.", ".norm."),
        (r"\.l1\.", ".bottleneck."),
        (r"\.sm\.", ".blocks."),
        (r"proj_1x1", "widen"),
        (r"spp_dw", "levels"),
        (r"final_norm", "merged"),
        (r"conv_1x1_exp", "narrow"),
        (r"res_conv", "narrow.conv"),
        (r"module_act", "last"),
        (r"reshape_before_masks|mask_net\.0", "before_head"),
        (r"\.m\.|\.mask_net\.1\.", ".head."),
    ]

    def encoder(self) -> dict[str, Any]:
        """Asteroid fixes the activation, and in the first form the stride, whatever the arguments say."""
        half = self.kernel_size // 2
        plain = super().encoder()
        return {
            "name": "rounded-conv",
            "size": plain["size"],
            "window": self.kernel_size,
            "hop": plain["hop"] if self.improved else half,
            "multiple": math.lcm(half, 2**self.upsampling_depth),
            "activation": "linear" if self.improved else "relu",
        }

    def separator(self) -> dict[str, Any]:
        return {
            "name": "asteroid-sudormrf",
            "size": self.bn_chan,
            "blocks": self.num_blocks,
            "depth": self.upsampling_depth,
            "improved": self.improved,
            "activation": self.mask_act,
        }


@dataclass(kw_only=True)
class SuDORMRFImprovedNet(SuDORMRFNet):
    mask_act: MaskActivation = "relu"

    improved = True


@dataclass(kw_only=True)
class DCCRNet(AsteroidModel):
    architecture: Literal["DCCRN-CL", "mini"]
    stft_kernel_size: int
    stft_n_filters: int | None = None  # Before Asteroid 0.4.2 it was the kernel's size.
    stft_stride: int | None = None
    n_freqs: int | None = None
    n_src: int = 1
    mask_bound: Literal["tanh", "BDT", "sigmoid", "BDSS", "UBD"] | None = "tanh"

    channels: ClassVar = {"DCCRN-CL": [16, 32, 64, 128, 128, 128], "mini": [4, 8]}
    bounds: ClassVar[dict[str | None, Bound]] = {"tanh": "tanh", "BDT": "tanh", "sigmoid": "sigmoid", "BDSS": "sigmoid"}
    renames = [
        (r"re_module", "real"),
        (r"im_module", "imag"),
        (r"encoders\.\d+\.rnn\.rnns", "rnns"),
        (r"encoders\.\d+\.linear", "linear"),
        (r"deconv", "conv"),
        (r"output_layer\.0", "head"),
    ]

    def encoder(self) -> dict[str, Any]:
        return {
            "name": "conv",
            "size": _stft_size(self.stft_n_filters or self.stft_kernel_size),
            "window": self.stft_kernel_size,
            "hop": self.stft_stride or self.stft_kernel_size // 2,
            "activation": "linear",
            "align": "valid",
        }

    def separator(self) -> dict[str, Any]:
        bound = self.bounds.get(self.mask_bound, "none")
        return {"name": "asteroid-dccrn", "channels": self.channels[self.architecture], "bound": bound}

    def rearrange(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Asteroid's decoder number 0 does nothing, so the others move down."""
        moved = {}
        for name, tensor in weights.items():
            words = name.split(".")
            if words[:2] == ["masker", "decoders"]:
                words[2] = str(int(words[2]) - 1)
            moved[".".join(words)] = tensor
        return moved


MODELS: dict[str, type[AsteroidModel]] = {
    model.__name__: model for model in (ConvTasNet, DPRNNTasNet, DPTNet, DCCRNet, SuDORMRFNet, SuDORMRFImprovedNet)
}
