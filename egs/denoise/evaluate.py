"""What the denoiser's model card needs beside `enhkit score`.

python evaluate.py sentences SPEECH NOISE OUT
python evaluate.py conditions MODEL SPEECH NOISE RIR
python evaluate.py peers NOISY OUT [IMPORTED_MODEL...]
"""

import runpy
import sys
from pathlib import Path
from typing import Any

import numpy as np

import enhkit
from enhkit.audio import audio_info, find_audio, read_audio, read_table, resample, write_audio
from enhkit.metrics import Trial, load_metric

RATE = 16000
COUNT = 24


def mix(index: int, utterance: np.ndarray | None = None, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    dataset = enhkit.Part({"name": "mixing", "level_db": [-35, -26], "reverb": 1} | options).build("dataset")
    item = dataset.draw(np.random.default_rng([7, index]), utterance)[0]
    batch = dataset.finish(enhkit.Batch.collate([item]))
    return batch["mixture"][0].numpy(), batch["references"][0, 0].numpy()


def mixtures(**options: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    return [mix(index, seconds=6, snr_db=[0, 15], **options) for index in range(COUNT)]


def sentences(speech: str, noise: str, output: str) -> None:
    """Write `noisy/` and `clean/`: every transcribed utterance of 7 to 13 s, at 0 to 20 dB."""
    texts = read_table(Path(speech, "text"))
    infos = {path: audio_info(path) for path in find_audio(speech) if path.stem in texts}
    for index, path in enumerate(path for path, info in infos.items() if 7 <= info.num_samples / info.rate <= 13):
        utterance = read_audio(path, RATE)[0].T[:1]
        pair = mix(index, utterance, speech=speech, noise=noise, seconds=utterance.size / RATE, snr_db=[0, 20])
        for kind, samples in zip(("noisy", "clean"), pair, strict=True):
            write_audio(Path(output, kind, path.stem + ".wav"), samples, RATE)


def conditions(model_name: str, speech: str, noise: str, rir: str) -> None:
    """Print the model's gains by kind of input, at 0 to 15 dB."""
    model = enhkit.load(model_name)
    everyday = mixtures(speech=speech, noise=noise)
    sets = {
        "All noise": (RATE, everyday),
        "The same, 40 dB quieter": (RATE, [(noisy / 100, clean / 100) for noisy, clean in everyday]),
        "The same at 8 kHz": (8000, [tuple(resample(x, RATE, 8000) for x in pair) for pair in everyday]),
        "In rooms": (RATE, mixtures(speech=speech, noise=noise, rir=rir)),
        "Clean speech": (RATE, [(clean, clean) for _, clean in everyday]),
    }
    for kind in ("babble", "clicks"):
        sets[f"Made-up {kind}"] = RATE, mixtures(speech=speech, augment={kind: 1})
    for folder in sorted(path for path in Path(noise).iterdir() if path.is_dir()):
        sets[f"Noise: {folder.name}"] = RATE, mixtures(speech=speech, noise=folder)
    print("| Condition | PESQ | STOI | SI-SNR, dB |\n|---|---|---|---|")
    for name, (rate, pairs) in sets.items():
        enhanced = [(model.enhance(noisy, rate), clean) for noisy, clean in pairs]
        cells = []
        for metric, digits in (("pesq_wb" if rate == RATE else "pesq_nb", 2), ("stoi", 3), ("si_snr", 1)):
            measure = load_metric(metric).function
            means = [np.mean([measure(Trial(*pair, rate)) for pair in group]) for group in (pairs, enhanced)]
            cells.append(" to ".join(f"{mean:.{digits}f}" for mean in means))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def peers(noisy: str, output: str, *models: str) -> None:
    """Write the output of each imported model, and of RNNoise and noisereduce if installed, without delay."""
    others = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/denoiser_peers.py"))["installed_peers"]()
    systems = {Path(model).name: enhkit.load(model).enhance for model in models} | others
    for name, denoise in systems.items():
        for path in find_audio(noisy):
            estimate = denoise(read_audio(path, RATE)[0][:, 0], RATE)
            write_audio(Path(output, name.lower(), path.stem + ".wav"), estimate, RATE)


if __name__ == "__main__":
    commands: dict[str, Any] = {"sentences": sentences, "conditions": conditions, "peers": peers}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
