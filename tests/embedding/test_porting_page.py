"""The ports in docs/porting.md, as they are printed. The first needs GTCRN's repository in `ENHKIT_PEERS`."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

import enhkit
from enhkit import load
from enhkit.testing import check_separator

CHECKOUT = Path(os.environ.get("ENHKIT_PEERS", ""), "gtcrn").resolve()


@pytest.mark.skipif(not (CHECKOUT / "gtcrn.py").exists(), reason="ENHKIT_PEERS does not hold gtcrn")
def test_the_port_streams_what_the_original_gives(example, monkeypatch):
    Path("gtcrn").symlink_to(CHECKOUT)
    monkeypatch.syspath_prepend(CHECKOUT)
    names = example("porting.md", "class Gtcrn")
    for words in ("build_model", "check_model"):
        names = example("porting.md", words, **names)

    original = names["GTCRN"]().eval().requires_grad_(False)
    original.load_state_dict(names["checkpoint"]["model"])
    audio = np.sin(np.arange(8192, dtype=np.float32) ** 1.3) / 4
    window = torch.hann_window(512).sqrt()
    frames = torch.stft(torch.from_numpy(audio), 512, 256, window=window, pad_mode="constant", return_complex=True)
    frames = torch.view_as_complex(original(torch.view_as_real(frames)[None])[0].contiguous())
    expected = torch.istft(frames, 512, 256, window=window)
    stream = load("gtcrn_model").stream(16000)
    live = np.concatenate([*map(stream.push, np.array_split(audio, 11)), stream.flush()])
    np.testing.assert_allclose(live, expected, atol=1e-3 * expected.abs().max())


class Bidirectional(torch.nn.Module):
    """Masks 18 bins with an LSTM that knows nothing of padding."""

    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(18, 9, batch_first=True, bidirectional=True)

    def forward(self, frames):
        return frames * self.lstm(frames.abs())[0]


def test_the_port_of_a_network_that_is_not_causal_passes_the_checks(example):
    names = example("porting.md", "class Offline", enhkit=enhkit, torch=torch, Network=Bidirectional)
    check_separator(names["Offline"], rate=4000, encoder={"window": 34, "hop": 17}, num_sources=1)
