"""Time enhkit's denoiser beside its peers, live and on files, and print Markdown tables. See README.md."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
from denoiser_peers import installed_peers

import enhkit
from enhkit.audio import AudioWriter, find_audio, read_audio, resample
from enhkit.inference import OnnxSession

HERE = Path(__file__).resolve().parent
RATE = 16000
HOP = 256
HOP_MS = 16  # Every live time is scaled to this much audio.
SNR_DB = 5
STREAMS = 64
TURN = 100  # Calls of one stream.
#: Starts a command and prints its seconds and peak memory. A child's peak counts its parent's, so this one is small.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, megabytes)
"""

#: Processes block number `index` of the test signal; and the milliseconds of audio in a block.
Live = tuple[Callable[[int], object], float]


def noisy_speech() -> np.ndarray:
    """The quickstart's development speech and noise, mixed at `SNR_DB`."""
    speech = join_recordings("speech/dev")
    noise = np.resize(join_recordings("noise/dev"), len(speech))
    mixture = speech + noise * speech.std() / noise.std() * 10 ** (-SNR_DB / 20)
    return 0.5 * mixture / np.abs(mixture).max()


def join_recordings(folder: str) -> np.ndarray:
    paths = find_audio(HERE.parent / "quickstart/audio" / folder)
    return np.concatenate([read_audio(path, RATE)[0][:, 0] for path in paths])


def cut(audio: np.ndarray, rate: int, size: int) -> np.ndarray:
    audio = resample(audio, RATE, rate)
    return audio[: len(audio) // size * size].reshape(-1, size)


def live_enhkit(model: str, audio: np.ndarray, rate: int) -> Live:
    stream = enhkit.load(model).stream(rate)
    blocks = cut(audio, rate, HOP * rate // RATE)
    return lambda index: stream.push(blocks[index % len(blocks)]), HOP_MS


def live_group(model: str, audio: np.ndarray) -> Live:
    """A hop of each of many streams, which are at different places in the signal."""
    group = enhkit.load(model).streams(RATE)
    blocks = cut(audio, RATE, HOP)

    def step(index: int) -> None:
        group.push({key: blocks[(index + key * len(blocks) // STREAMS) % len(blocks)] for key in range(STREAMS)})

    return step, HOP_MS * STREAMS


def live_onnx(path: Path, audio: np.ndarray) -> Live:
    """A network alone: one spectrum frame `(1, 257, 1, 2)` and its caches in, the same out. The STFT is not timed."""
    session = OnnxSession(path, threads=1)
    first, *caches = session.get_inputs()
    feeds = {cache.name: np.zeros(cache.shape, np.float32) for cache in caches}
    names = list(feeds)
    windows = np.lib.stride_tricks.sliding_window_view(audio, 2 * HOP)[::HOP] * np.hanning(2 * HOP)
    frames = np.fft.rfft(windows).astype(np.complex64).view(np.float32).reshape(-1, 1, HOP + 1, 1, 2)

    def step(index: int) -> None:
        feeds[first.name] = frames[index % len(frames)]
        feeds.update(zip(names, session.run(None, feeds)[1:], strict=True))

    return step, HOP_MS


def live_rnnoise(audio: np.ndarray) -> Live:
    from pyrnnoise.rnnoise import FRAME_SIZE, SAMPLE_RATE, create, process_mono_frame

    state = create()
    blocks = (cut(audio, SAMPLE_RATE, FRAME_SIZE) * 32767).astype(np.int16)
    return lambda index: process_mono_frame(state, blocks[index % len(blocks)]), 1000 * FRAME_SIZE / SAMPLE_RATE


def time_live(systems: dict[str, Live], calls: int) -> None:
    """Systems take short turns, so that a change in the machine's speed falls on all alike. Times are CPU times."""
    times: dict[str, list[float]] = {name: [] for name in systems}
    for turn in range(calls // TURN):
        for name, (step, milliseconds) in systems.items():
            count = TURN if milliseconds <= HOP_MS else TURN // 10
            for index in range(turn * count, (turn + 1) * count):
                start = time.thread_time()
                step(index)
                times[name].append((time.thread_time() - start) * 1e6 * HOP_MS / milliseconds)
    print("| Live, one thread | µs for 16 ms, median | 99th percentile |\n|---|---:|---:|")
    for name, values in times.items():
        print(f"| {name} | {median(values):.0f} | {np.percentile(values, 99):.0f} |", flush=True)


def write_recording(path: Path, audio: np.ndarray, seconds: float, rate: int) -> None:
    audio = resample(audio, RATE, rate)
    size = round(seconds * rate)
    with AudioWriter(path, rate, 1) as writer:
        for start in range(0, size, len(audio)):
            writer.write(audio[: size - start])


def time_command(command: list[str]) -> list[float]:
    done = subprocess.run([sys.executable, "-S", "-c", LAUNCHER, *command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return list(map(float, done.stdout.split()))


def time_files(audio: np.ndarray, arguments: argparse.Namespace, folder: Path) -> None:
    source = str(folder / "in.wav")
    target = str(folder / "out.wav")
    enhance = [sys.executable, "-m", "enhkit", "enhance", source, "-o", target, "--overwrite", "--model"]
    ours = {f"enhkit, `{Path(model).name}`": [*enhance, model] for model in (arguments.model, arguments.file_model)}
    everyone = ours | {f"enhkit, `{Path(model).name}`": [*enhance, model] for model in arguments.imported}
    for name in installed_peers():
        everyone[name] = [sys.executable, str(HERE / "denoiser_peers.py"), name.lower(), source, target]
    middle = 60 * arguments.minutes
    repeats = arguments.repeats
    cases = [(3, RATE, everyone, repeats), (middle, RATE, everyone, repeats), (middle, 48000, ours, repeats)]
    cases += [(0.6 * middle, RATE, ours, 1), (6 * middle, RATE, ours, 1)]  # These two are for their memory.
    print("\n| File | Command | Seconds, start to finish | CPU seconds | Peak MB |\n|---|---|---:|---:|---:|")
    for seconds, rate, commands, count in cases:
        write_recording(Path(source), audio, seconds, rate)
        rounds = [[time_command(command) for command in commands.values()] for _ in range(count)]
        length = f"{seconds:g} s" if seconds < 60 else f"{seconds / 60:g} min"
        for name, (wall, cpu, peak) in zip(commands, np.median(rounds, 0), strict=True):
            print(f"| {length}, {rate // 1000} kHz | {name} | {wall:.2f} | {cpu:.2f} | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="denoise", help="a causal 16 kHz model (default: denoise)")
    parser.add_argument("--file-model", default="studio", help="a model that is timed on files alone (default: studio)")
    parser.add_argument("--onnx", type=Path, nargs="+", default=[], help="streaming graphs of other denoisers")
    parser.add_argument("--imported", nargs="+", default=[], help="model folders from import-onnx, to time on files")
    parser.add_argument("--calls", type=int, default=5000, help="of each live system")
    parser.add_argument("--repeats", type=int, default=3, help="of each command; 0 leaves the files out")
    parser.add_argument("--minutes", type=float, default=10, help="of the main file; two more are 0.6 and 6 times it")
    arguments = parser.parse_args()

    audio = noisy_speech()
    systems = {
        f"enhkit `stream.push`, {rate // 1000} kHz": live_enhkit(arguments.model, audio, rate) for rate in (RATE, 48000)
    }
    systems[f"enhkit `streams.push`, each of {STREAMS}"] = live_group(arguments.model, audio)
    systems |= {f"`{path.name}`, network alone": live_onnx(path, audio) for path in arguments.onnx}
    if find_spec("pyrnnoise"):
        systems["RNNoise, 48 kHz"] = live_rnnoise(audio)
    time_live(systems, arguments.calls)
    if arguments.repeats:
        with tempfile.TemporaryDirectory() as folder:
            time_files(audio, arguments, Path(folder))


if __name__ == "__main__":
    main()
