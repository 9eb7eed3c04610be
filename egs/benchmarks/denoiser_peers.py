"""Other denoisers as commands, each used as its own documentation shows: `PEER IN OUT [CHECKOUT]`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr


def dns_network(checkout: str, module: str, name: str) -> Any:
    """GTCRN or UL-UNAS with its DNS weights; their repositories are laid out alike."""
    import torch

    sys.path.insert(0, checkout)
    network = getattr(import_module(module), name)().eval()
    weights = torch.load(Path(checkout, "checkpoints/model_trained_on_dns3.tar"), "cpu", weights_only=True)
    network.load_state_dict(weights["model"])
    return network


def gtcrn(audio: np.ndarray, rate: int, checkout: str) -> np.ndarray:
    import torch

    network = dns_network(checkout, "gtcrn", "GTCRN")
    window = torch.hann_window(512).sqrt()
    with torch.no_grad():
        frames = torch.stft(torch.from_numpy(audio), 512, 256, window=window, return_complex=True)
        estimate = network(torch.view_as_real(frames)[None])[0].contiguous()
        return torch.istft(torch.view_as_complex(estimate), 512, 256, window=window).numpy()


def ulunas(audio: np.ndarray, rate: int, checkout: str) -> np.ndarray:
    import torch

    network = dns_network(checkout, "ulunas", "ULUNAS")
    with torch.no_grad():
        return network(torch.from_numpy(audio)[None])[0].numpy()


def rnnoise(audio: np.ndarray, rate: int) -> np.ndarray:
    from pyrnnoise.rnnoise import FRAME_SIZE, SAMPLE_RATE, create, process_mono_frame

    samples = (soxr.resample(audio, rate, SAMPLE_RATE).clip(-1, 1) * 32767).astype(np.int16)
    state = create()
    for start in range(0, len(samples), FRAME_SIZE):
        frame = samples[start : start + FRAME_SIZE]
        frame[:] = process_mono_frame(state, frame)[0]
    return soxr.resample(samples, SAMPLE_RATE, rate)


def noisereduce(audio: np.ndarray, rate: int) -> np.ndarray:
    from noisereduce import reduce_noise

    return reduce_noise(audio, rate)


def import_without_torch(package: str) -> None:
    """noisereduce imports torch where it is installed, though its defaults do not use it. Do not count that."""
    import_module("scipy.signal")
    sys.modules["torch"] = None  # type: ignore[assignment]
    import_module(package)
    del sys.modules["torch"]


if __name__ == "__main__":
    peer, source, target, *options = sys.argv[1:]
    if peer == "noisereduce":
        import_without_torch(peer)
    audio, rate = soundfile.read(source, dtype="float32")
    run = {"gtcrn": gtcrn, "ulunas": ulunas, "rnnoise": rnnoise, "noisereduce": noisereduce}[peer]
    soundfile.write(target, run(audio, rate, *options), rate)  # type: ignore[operator]
