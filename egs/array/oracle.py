"""Beamform with ideal masks: what a config that trains on mask losses would give if it had learned its labels."""

import argparse
from pathlib import Path

import torch

import enhkit
from enhkit.audio import find_audio, read_audio, write_audio
from enhkit.config import apply_overrides, read_config

FOLDERS = {"references": "s1", "noises": "noise1", "dereverberated": "dereverb1"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("data", type=Path, help="a folder that simulate.py wrote, with one talker")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()

    config = apply_overrides(read_config(options.config), options.overrides)
    model = enhkit.build_model(config["model"])

    def read(folder: str, name: str) -> torch.Tensor:
        """A recording as a batch of one, `(1, channels, samples)`."""
        samples, _ = read_audio(options.data / folder / name, model.rate)
        return torch.from_numpy(samples.T)[None]

    for path in find_audio(options.data / "mix"):
        mixture = read("mix", path.name)
        references = {field: read(folder, path.name) for field, folder in FOLDERS.items()}
        masks = model.labels(enhkit.Batch({"mixture": mixture, **references}))
        frames = model.separator.beamform(model.encoder(mixture), **masks)
        estimate = model.decoder(frames)
        write_audio(options.output / path.name, estimate[0, 0, : mixture.shape[-1]].numpy(), model.rate, "FLOAT")


if __name__ == "__main__":
    main()
