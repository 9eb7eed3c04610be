"""Draw the attention of Tacotrons as they speak one sentence, side by side.

Usage: python draw_attention.py TEXT PICTURE.png TITLE=MODEL...
"""

import sys

import torch
from matplotlib.figure import Figure

from enhkit import Batch
from enhkit_tts import Synthesizer

PANEL_INCHES = 2.6


def main(text: str, picture: str, *panels: str) -> None:
    figure = Figure(figsize=(PANEL_INCHES * len(panels), PANEL_INCHES), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    for axis, panel in zip(axes[0], panels, strict=True):
        title, folder = panel.split("=", 1)
        model = Synthesizer(folder).module
        symbols = torch.tensor([model.alphabet.indices(model.alphabet.read(text))])
        with torch.no_grad():
            weights = model.predict(Batch({"symbols": symbols}))["alignment"][0]
        axis.imshow(weights.T, origin="lower", aspect="auto", interpolation="nearest", cmap="gray_r", vmin=0, vmax=1)
        axis.set(title=title, xlabel="Decoder step")
    axes[0, 0].set_ylabel("Symbol")
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
