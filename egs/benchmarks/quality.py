"""Score and time denoisers on one test set, and print a Markdown table. See README.md."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from denoiser_peers import installed_peers

import enhkit
from enhkit.audio import find_audio, read_audio, resample
from enhkit.inference import LoadedModel
from enhkit.metrics import Trial, load_metric

RATE = 16000
#: Each metric's heading and digits.
METRICS = {"pesq_wb": ("PESQ", 2), "stoi": ("STOI", 3), "si_snr": ("SI-SNR, dB", 1)}
LIVE_EVERY = 10  # One recording in this many is also streamed.
UNPROCESSED = "Unprocessed"

Denoiser = Callable[[np.ndarray, int], np.ndarray]


def live_seconds(model: LoadedModel, audio: np.ndarray) -> float:
    """The CPU time to stream `audio` at the model's own rate, a hop at a time."""
    hop = model.traits.hop
    audio = resample(audio, RATE, model.rate)
    stream = model.stream(model.rate)
    start = time.process_time()
    for first in range(0, len(audio), hop):
        stream.push(audio[first : first + hop])
    return time.process_time() - start


def measure(
    denoisers: dict[str, Denoiser], live: dict[str, LoadedModel], pairs: list[tuple[np.ndarray, np.ndarray]]
) -> dict[str, dict[str, list[float]]]:
    """Each system's figures for each recording. They take turns, so that a change in the machine falls on all alike."""
    metrics = {name: load_metric(name).function for name in METRICS}
    figures: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in denoisers}
    for denoise in denoisers.values():
        denoise(pairs[0][0], RATE)  # The first call pays for setting up.
    for index, (noisy, clean) in enumerate(pairs):
        for name, denoise in denoisers.items():
            start = time.process_time()
            estimate = denoise(noisy, RATE)
            figures[name]["file"].append(time.process_time() - start)
            for metric, function in metrics.items():
                figures[name][metric].append(function(Trial(estimate, clean, RATE)))
            if name in live and index % LIVE_EVERY == 0:
                figures[name]["live"].append(live_seconds(live[name], noisy))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("noisy", type=Path, help="a folder of mono recordings")
    parser.add_argument("clean", type=Path, help="their references, under the same names")
    parser.add_argument("models", nargs="+", help="bundled names, model folders, or anything else that --model takes")
    parser.add_argument("--no-peers", action="store_true", help="leave out RNNoise and noisereduce")
    arguments = parser.parse_args()

    pairs = [
        (
            read_audio(path, RATE)[0][:, 0],
            read_audio(arguments.clean / path.relative_to(arguments.noisy), RATE)[0][:, 0],
        )
        for path in find_audio(arguments.noisy)
    ]
    models = {name: enhkit.load(name, workers=1) for name in arguments.models}
    live = {name: model for name, model in models.items() if model.traits.causal}
    denoisers: dict[str, Denoiser] = {UNPROCESSED: lambda audio, _: audio}
    denoisers |= {name: model.enhance for name, model in models.items()}
    denoisers |= {} if arguments.no_peers else installed_peers()
    figures = measure(denoisers, live, pairs)

    seconds = [len(noisy) / RATE for noisy, _ in pairs]
    headings = [heading for heading, _ in METRICS.values()]
    print(f"| Model | {' | '.join(headings)} | CPU ms a second, files | The same, live | Latency, ms |")
    print("|---|" + "---:|" * (len(headings) + 3))
    for name, own in figures.items():
        cells = [f"{np.mean(own[metric]):.{digits}f}" for metric, (_, digits) in METRICS.items()]
        cells.append("" if name == UNPROCESSED else f"{1000 * sum(own['file']) / sum(seconds):.1f}")
        if name in live:
            cells.append(f"{1000 * sum(own['live']) / sum(seconds[::LIVE_EVERY]):.1f}")
            cells.append(f"{1000 * live[name].traits.latency / live[name].rate:g}")
        else:
            cells += ["", ""]
        print(f"| {Path(name).name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
