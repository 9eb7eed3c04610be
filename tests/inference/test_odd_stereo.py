"""Stereo whose second channel is inverted or late is as good as one channel, in every command."""

import numpy as np
import pytest

from enhkit.audio import read_audio, write_audio

RATE = 16000


def si_snr(estimate, reference):
    scaled = reference * (estimate @ reference) / (reference @ reference)
    return 10 * np.log10((scaled @ scaled) / (np.square(estimate - scaled).sum() + 1e-30))


@pytest.mark.parametrize("command", ["enhance", "enhance --beamform", "separate", "deepxi", "ppg", "resynth"])
def test_each_command(cli, voices, noise, tmp_path, command):
    mixture = voices[0][: 3 * RATE] + (voices[1][: 3 * RATE] if command == "separate" else noise(3 * RATE) / 20)
    mixture = np.pad(mixture, (0, 320)) / 2
    kinds = {"inverted": (-1, 0), "late": (1, 320)}
    write_audio(tmp_path / "in/mono.wav", mixture, RATE)
    for kind, (sign, lag) in kinds.items():
        write_audio(tmp_path / f"in/{kind}.wav", np.stack([mixture, sign * np.roll(mixture, lag)], 1), RATE)
    status, _, errors = cli(*command.split(), tmp_path / "in", "-o", tmp_path / "out")
    assert status == 0, errors
    for kind, (sign, lag) in kinds.items():
        if command == "ppg":
            expected, result = (np.load(tmp_path / f"out/{name}.npy").argmax(1) for name in ("mono", kind))
            assert (result == expected).mean() > 0.99
            continue
        ending = "_s1.wav" if command == "separate" else ".wav"
        expected, result = (read_audio(tmp_path / f"out/{name}{ending}")[0] for name in ("mono", kind))
        if command == "resynth":  # Its phases are free, so only the envelopes can agree.
            levels = [x.reshape(-1, 320).std(1) for x in (result, expected)]
            assert si_snr(*levels) > 15
            continue
        assert si_snr(result[:, 0], expected[:, 0]) > 20 and result[:, 0].std() > 0.9 * expected.std()
        if result.shape[1] == 2:
            assert si_snr(sign * np.roll(result[:, 1], -lag), expected[:, 0]) > 20
