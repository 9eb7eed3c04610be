"""The same networks and the same loss in enhkit, ESPnet and Asteroid, each through its toolkit's own classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from asteroid.losses import PITLossWrapper, pairwise_neg_sisdr
from asteroid.models import ConvTasNet, DPRNNTasNet
from espnet2.enh.loss.criterions.time_domain import SISNRLoss
from espnet2.enh.loss.wrappers.pit_solver import PITSolver
from espnet2.tasks.enh import EnhancementTask
from torch import Tensor, nn

import enhkit
from enhkit.losses import SiSnr, pit_loss

RATE = 8000
MAX_ESPNET_SOURCES = 6  # It scores every permutation.
SI_SNR_PIT = [{"name": "si_snr", "conf": {}, "wrapper": "pit", "wrapper_conf": {}}]


@dataclass
class Contender:
    """`loss` takes mixtures `(B, N)` and references `(B, 2, N)`; `separate` takes mixtures."""

    module: nn.Module
    loss: Callable[[Tensor, Tensor], Tensor]
    separate: Callable[[Tensor], object]


def _enhkit(encoder: dict[str, Any], separator: dict[str, Any]) -> Contender:
    model = enhkit.build_model({"rate": RATE, "num_sources": 2, "encoder": encoder, "separator": separator})
    return Contender(model, lambda x, y: model(enhkit.Batch({"mixture": x, "references": y})).loss, model.separate)


def _espnet(coder: str, coder_conf: dict[str, Any], separator: str, conf: dict[str, Any]) -> Contender:
    args = EnhancementTask.get_parser().parse_args([])
    vars(args).update(encoder=coder, encoder_conf=coder_conf, decoder=coder, decoder_conf=coder_conf)
    vars(args).update(separator=separator, separator_conf=conf, criterions=SI_SNR_PIT)
    model = EnhancementTask.build_model(args)

    def lengths(x: Tensor) -> Tensor:
        return torch.full((len(x),), x.shape[1], device=x.device)

    return Contender(
        model,
        lambda x, y: model(x, lengths(x), speech_ref1=y[:, 0], speech_ref2=y[:, 1])[0],
        lambda x: model.forward_enhance(x, lengths(x)),
    )


def _asteroid(model: nn.Module) -> Contender:
    criterion = PITLossWrapper(pairwise_neg_sisdr)
    return Contender(model, lambda x, y: criterion(model(x), y), model)


def conv_tasnet() -> dict[str, Contender]:
    """N 512, L 16, B 128, H 512, P 3, X 8, R 3. ESPnet's has no skip paths, so none has them here."""
    return {
        "enhkit": _enhkit(
            {"name": "conv", "size": 512, "window": 16, "hop": 8},
            {"name": "tcn", "size": 128, "hidden": 512, "skip": 0, "blocks": 8, "repeats": 3, "activation": "relu"},
        ),
        "ESPnet": _espnet("conv", {"channel": 512, "kernel_size": 16, "stride": 8}, "tcn", {}),
        "Asteroid": _asteroid(ConvTasNet(2, skip_chan=0, mask_act="relu", encoder_activation="relu")),
    }


def dprnn() -> dict[str, Contender]:
    """N 64, L 16, H 128, K 100, six blocks."""
    conf = {"unit": 128, "layer": 6, "segment_size": 100, "nonlinear": "sigmoid"}
    return {
        "enhkit": _enhkit(
            {"name": "conv", "size": 64, "window": 16, "hop": 8},
            {"name": "dprnn", "size": 64, "hidden": 128, "chunk": 100, "blocks": 6},
        ),
        "ESPnet": _espnet("conv", {"channel": 64, "kernel_size": 16, "stride": 8}, "dprnn", conf),
        "Asteroid": _asteroid(DPRNNTasNet(2, bn_chan=64, encoder_activation="relu")),
    }


def tf_gridnet() -> dict[str, Contender]:
    """D 48, I 4, J 1, H 192, six blocks, 16 ms windows: ESPnet's WSJ0-2mix recipe. Asteroid has no TF-GridNet."""
    separator = {"name": "tfgridnet", "size": 48, "blocks": 6, "kernel": 4, "stride": 1, "hidden": 192, "query_size": 8}
    return {
        "enhkit": _enhkit({"name": "stft", "window": 128, "hop": 64}, separator),
        "ESPnet": _espnet("same", {}, "tfgridnet", {}),
        "ESPnet v2": _espnet("same", {}, "tfgridnetv2", {}),
    }


MODELS = {"Conv-TasNet": conv_tasnet, "DPRNN": dprnn, "TF-GridNet": tf_gridnet}


def pit_losses(num_sources: int) -> dict[str, Callable[[Tensor, Tensor], Tensor]]:
    """The mean negative SI-SNR under the best permutation, from estimates and references `(B, S, N)`."""
    criterion = SiSnr()
    solver = PITSolver(SISNRLoss())
    losses = {
        "enhkit": lambda x, y: pit_loss(criterion, x, y)[0].mean(),
        "ESPnet": lambda x, y: solver(y.unbind(1), x.unbind(1))[0],
        # What its `forward` does, without the assertion that refuses ten sources.
        "Asteroid": lambda x, y: PITLossWrapper.find_best_perm(pairwise_neg_sisdr(x, y))[0].mean(),
    }
    return {name: loss for name, loss in losses.items() if name != "ESPnet" or num_sources <= MAX_ESPNET_SOURCES}
