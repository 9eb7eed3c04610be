"""Denoisers that enhkit cannot import, each used as its own documentation shows. As a command: `PEER IN OUT`."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import soundfile
import soxr

RNNOISE_DELAY = 0.02  # Seconds.


def rnnoise(audio: np.ndarray, rate: int) -> np.ndarray:
    from pyrnnoise.rnnoise import FRAME_SIZE, SAMPLE_RATE, create, process_mono_frame

    samples = (soxr.resample(audio, rate, SAMPLE_RATE).clip(-1, 1) * 32767).astype(np.int16)
    state = create()
    for start in range(0, len(samples), FRAME_SIZE):
        frame = samples[start : start + FRAME_SIZE]
        frame[:] = process_mono_frame(state, frame)[0]
    return soxr.resample(samples, SAMPLE_RATE, rate)


def aligned_rnnoise(audio: np.ndarray, rate: int) -> np.ndarray:
    delay = round(RNNOISE_DELAY * rate)
    return rnnoise(np.pad(audio, (0, 2 * delay)), rate)[delay : delay + len(audio)].astype(np.float32) / 32767


def noisereduce(audio: np.ndarray, rate: int) -> np.ndarray:
    from noisereduce import reduce_noise

    return reduce_noise(audio, rate)


def installed_peers() -> dict[str, Callable[[np.ndarray, int], np.ndarray]]:
    """Those that can run here, by name. Their output has the input's timing, length and scale."""
    peers = [("RNNoise", "pyrnnoise", aligned_rnnoise), ("noisereduce", "noisereduce", noisereduce)]
    return {name: run for name, package, run in peers if find_spec(package)}


def import_without_torch(package: str) -> None:
    """noisereduce imports torch where it is installed, though its defaults do not use it. Do not count that."""
    import_module("scipy.signal")
    sys.modules["torch"] = None  # type: ignore[assignment]
    import_module(package)
    del sys.modules["torch"]


if __name__ == "__main__":
    peer, source, target = sys.argv[1:]
    if peer == "noisereduce":
        import_without_torch(peer)
    audio, rate = soundfile.read(source, dtype="float32")
    run = {"rnnoise": rnnoise, "noisereduce": noisereduce}[peer]
    soundfile.write(target, run(audio, rate), rate)
