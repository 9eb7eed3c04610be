"""Score a trained canceller beside Speex's, on simulated calls. Speex needs the library libspeexdsp."""

import argparse
import ctypes
import ctypes.util
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from pesq import pesq
from pystoi import stoi

import enhkit
from enhkit.data import Mixing

RATE = 16000
SECONDS = 12
#: Every system gets this long to adapt. Scores are taken on the rest.
ADAPTING_SECONDS = 4
#: For the ERLE after double talk, the near talker stops at this time, and the score starts half a second later.
NEAR_STOPS_SECONDS = 8
SCENARIOS = {
    "far": {"far_only": 1, "near_only": 0},
    "double": {"far_only": 0, "near_only": 0},
    "near": {"far_only": 0, "near_only": 1},
}
LEVEL_DB = -30
#: Speex's frame and the length of its filter, in samples.
SPEEX_FRAME = 256
SPEEX_TAIL = 4096
FULL_SCALE = 32768  # Of 16-bit samples.
# From speex_echo.h and speex_preprocess.h.
SET_SAMPLING_RATE = 24
SET_ECHO_STATE = 24

System = Callable[[np.ndarray, np.ndarray], np.ndarray]


def speex_frames(signal: np.ndarray) -> np.ndarray:
    """16-bit frames, `(count, SPEEX_FRAME)`, with one more at the end for the suppressor's delay."""
    padding = -len(signal) % SPEEX_FRAME + SPEEX_FRAME
    samples = np.rint(np.pad(signal, (0, padding)) * FULL_SCALE)
    return samples.clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16).reshape(-1, SPEEX_FRAME)


def speex(microphone: np.ndarray, far_end: np.ndarray, suppress: bool) -> np.ndarray:
    """Speex's adaptive filter, and with `suppress` its suppressor of noise and residual echo, one frame later."""
    library = ctypes.CDLL(ctypes.util.find_library("speexdsp"))
    library.speex_echo_state_init.restype = library.speex_preprocess_state_init.restype = ctypes.c_void_p
    canceller = ctypes.c_void_p(library.speex_echo_state_init(SPEEX_FRAME, SPEEX_TAIL))
    suppressor = ctypes.c_void_p(library.speex_preprocess_state_init(SPEEX_FRAME, RATE))
    library.speex_echo_ctl(canceller, SET_SAMPLING_RATE, ctypes.byref(ctypes.c_int(RATE)))
    library.speex_preprocess_ctl(suppressor, SET_ECHO_STATE, canceller)
    recorded = speex_frames(microphone)
    played = speex_frames(far_end)
    output = np.zeros_like(recorded)
    for frames in zip(recorded, played, output, strict=True):
        library.speex_echo_cancellation(canceller, *(frame.ctypes for frame in frames))
        if suppress:
            library.speex_preprocess_run(suppressor, frames[-1].ctypes)
    library.speex_preprocess_state_destroy(suppressor)
    library.speex_echo_state_destroy(canceller)
    delay = SPEEX_FRAME if suppress else 0
    return output.ravel()[delay : delay + len(microphone)] / FULL_SCALE


def calls(speech: Path, count: int, far_end: dict[str, float]) -> Iterator[list[np.ndarray]]:
    """Each call's microphone, far end and near talker. There is no noise, so all that is removed is echo."""
    mixing = Mixing(speech, seconds=SECONDS, level_db=(LEVEL_DB, LEVEL_DB), augment={"far_end": far_end})
    for index in range(count):
        item = mixing.item(index, np.random.default_rng([1, index]))
        batch = mixing.finish(enhkit.Batch.collate([item]))
        yield [batch[name].numpy().ravel() for name in ("mixture", "far_end", "references")]


def reduction_db(before: np.ndarray, after: np.ndarray) -> float:
    return float(10 * np.log10(np.square(before).sum() / np.square(after).sum()))


def reduction_after_talk_db(system: System, microphone: np.ndarray, far_end: np.ndarray, near: np.ndarray) -> float:
    """The ERLE just after the near talker has stopped. This is harder than in a call where they never speak."""
    stop = NEAR_STOPS_SECONDS * RATE
    microphone = np.concatenate([microphone[:stop], (microphone - near)[stop:]])
    start = stop + RATE // 2
    return reduction_db(microphone[start:], system(microphone, far_end)[start:])


def scores(system: System, speech: Path, count: int, distortion: float) -> dict[str, float]:
    """The system's mean scores over `count` calls of each scenario, and its lowest ERLE."""
    values: dict[str, list[float]] = {}
    start = ADAPTING_SECONDS * RATE
    for scenario, keys in SCENARIOS.items():
        for microphone, far_end, near in calls(speech, count, keys | {"distortion": distortion}):
            output = system(microphone, far_end)
            if scenario == "far":
                found = {"ERLE": reduction_db(microphone[start:], output[start:])}
            else:
                found = {f"{scenario} PESQ": pesq(RATE, near[start:], output[start:], "wb")}
            if scenario == "double":
                found["double STOI"] = stoi(near[start:], output[start:], RATE)
                found["ERLE after double talk"] = reduction_after_talk_db(system, microphone, far_end, near)
            for name, value in found.items():
                values.setdefault(name, []).append(value)
    return {"lowest ERLE": min(values["ERLE"])} | {name: float(np.mean(own)) for name, own in values.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a trained model's folder")
    parser.add_argument("speech", type=Path, help="speakers that it was not trained on, a subfolder for each")
    parser.add_argument("--count", type=int, default=16, help="calls in each scenario")
    parser.add_argument("--distortion", type=float, default=1.0, help="share of loudspeakers that distort")
    arguments = parser.parse_args()
    model = enhkit.load(arguments.model)
    systems: dict[str, System] = {
        "Unprocessed": lambda microphone, far_end: microphone,
        "echo": lambda microphone, far_end: model.enhance(microphone, RATE, far_end=far_end),
    }
    if ctypes.util.find_library("speexdsp"):
        systems["Speex"] = partial(speex, suppress=False)
        systems["Speex with its suppressor"] = partial(speex, suppress=True)
    else:
        print("libspeexdsp is not installed, so Speex is left out")
    for name, system in systems.items():
        found = scores(system, arguments.speech, arguments.count, arguments.distortion)
        print(f"{name}: " + ", ".join(f"{key} {value:.2f}" for key, value in found.items()), flush=True)


if __name__ == "__main__":
    main()
