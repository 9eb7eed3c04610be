"""Draw the README's before-and-after spectrograms from the sample audio: python figure.py OUT.png"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import enhkit
from enhkit.audio import find_audio, read_audio

RATE = 16000
SNR_DB = 5
AUDIO = Path(__file__).parents[1] / "quickstart/audio"

speech = np.concatenate([read_audio(path, RATE)[0][:, 0] for path in find_audio(AUDIO / "speech/dev/librivox")])
speech = speech[: 6 * RATE]
noise = np.resize(read_audio(AUDIO / "noise/dev/loop_3d_printer.opus", RATE)[0][:, 0], len(speech))
noisy = speech + noise * speech.std() / noise.std() * 10 ** (-SNR_DB / 20)
panels = {
    f"Speech and a 3D printer at {SNR_DB} dB SNR": noisy,
    "After enhkit enhance": enhkit.load("studio").enhance(noisy, RATE),
}

figure = Figure(figsize=(10, 2.8), layout="constrained")
for axes, (title, samples) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
    axes.specgram(samples, NFFT=512, Fs=RATE, noverlap=384, cmap="magma", vmin=-105, vmax=-40)
    axes.set(title=title, xlabel="seconds")
figure.axes[0].set_ylabel("Hz")
figure.savefig(sys.argv[1], dpi=90)
