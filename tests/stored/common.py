"""The inputs of the stored results, and how each result is computed. It runs on the stored release too."""

import shutil
from pathlib import Path

import numpy as np
import soundfile
import torch

import enhkit

AUDIO = Path(__file__).parents[2] / "egs/quickstart/audio"
RATE = 16000


def talkers():
    """`(2, samples)`: 0.15 s of two voices."""
    files = ["librivox/austen-0880.flac", "june/vm-review.flac"]
    return np.stack([soundfile.read(AUDIO / "speech/dev" / name, dtype="float32")[0][8000:10400] for name in files])


def mixture():
    return talkers().sum(0)


def model_results(folder):
    """A model's main result on the mixture, the results of its heads, and its loss."""
    model = enhkit.load_model(folder)
    sources = torch.from_numpy(talkers())[None]
    batch = enhkit.Batch({"mixture": sources.sum(1)})
    if model.config.name == "tacotron":
        from enhkit_tts import Synthesizer

        return {"speech": Synthesizer(folder).speak("Hi.")[:2400]}
    with torch.no_grad():
        if model.config.name == "ppg":
            return {"ppg": model.predict(batch)["ppg"].numpy()}
        if model.config.name == "voice":
            posteriors = (20 * sources[:, 0, :400]).reshape(1, 10, 40).softmax(-1)
            return {"mel": model.predict(enhkit.Batch({"ppg": posteriors}))["mel"].numpy()}
        loaded = enhkit.load(model)
        audio = mixture()
        if loaded.traits.multichannel:
            audio = np.stack([audio, np.roll(sources[0, 0], 3) + np.roll(sources[0, 1], -2)], 1)
            batch = enhkit.Batch({"mixture": torch.from_numpy(audio.T.copy())[None]})
        results = {"estimates": loaded.separate(audio, RATE)}
        batch = batch.with_field("references", sources[:, : loaded.traits.num_sources])
        results["loss"] = model(batch).loss.numpy().reshape(1)
        if "phones" in (predicted := model.predict(batch)):
            results["phones"] = predicted["phones"].numpy()
    return results


def lay_out_corpus(folder):
    """The files that `experiment.yaml` trains on."""
    for speaker in sorted((AUDIO / "speech/train").iterdir())[:2]:
        (folder / "speech" / speaker.name).mkdir(parents=True)
        for file in sorted(speaker.iterdir())[:2]:
            shutil.copy(file, folder / "speech" / speaker.name)
    (folder / "noise").mkdir()
    for name in ("ambi_drone.opus", "vinyl_hiss.opus"):
        shutil.copy(AUDIO / "noise/train" / name, folder / "noise")
