import numpy as np
import pytest
import torch
import torch.nn.functional as F

from enhkit.decoders.stft import StftDecoder
from enhkit.dsp import Framing
from enhkit.encoders.stft import StftEncoder
from enhkit.layers import State

ALIGNS = ["causal", "center", "reflect", "start", "valid"]


def geometries(count):
    rng = np.random.default_rng(0)
    for window in rng.integers(2, 40, count).tolist():
        yield window, int(rng.integers(1, window + 1)), int(rng.integers(1, 200))


@pytest.mark.parametrize("align, mode", [("center", "constant"), ("reflect", "reflect")])
@pytest.mark.parametrize("window, hop, fft", [(512, 128, 512), (400, 160, 512)])
def test_centred_stft_equals_torchs(align, mode, window, hop, fft):
    audio, taper = torch.randn(2, 3001), torch.hann_window(window)
    encoder = StftEncoder(16000, window, hop, fft, "hann", align)
    expected = torch.stft(audio, fft, hop, window, taper, pad_mode=mode, return_complex=True)
    torch.testing.assert_close(encoder(audio), expected.transpose(1, 2), atol=1e-4, rtol=1e-4)
    changed = expected * torch.rand(expected.shape)
    decoded = StftDecoder(encoder)(changed.transpose(1, 2))[:, :3001]
    torch.testing.assert_close(
        decoded, torch.istft(changed, fft, hop, window, taper, length=3001), atol=1e-4, rtol=1e-4
    )


def test_causal_stft_is_torchs_on_a_padded_signal():
    audio = torch.randn(2, 2048)
    taper = torch.hann_window(512).sqrt()
    expected = torch.stft(F.pad(audio, (384, 384)), 512, 128, window=taper, center=False, return_complex=True)
    torch.testing.assert_close(StftEncoder(16000, 512, 128)(audio), expected.transpose(1, 2), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("align", ALIGNS[:4])
@pytest.mark.parametrize("size", [1, 159, 160, 161, 2000])
def test_stft_gives_the_signal_back(align, size, device):
    encoder, audio = StftEncoder(16000, 400, 160, None, "hamming", align), torch.randn(2, size, device=device)
    decoder = StftDecoder(encoder).to(device)
    torch.testing.assert_close(decoder(encoder.to(device)(audio))[:, :size], audio, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("align", ALIGNS)
def test_padding_changes_no_frame(align):
    for window, hop, size in geometries(30):
        framing, audio, lengths = Framing(window, hop, align), torch.randn(1, size + 50), torch.tensor([size])
        alone, padded = framing.split(audio[:, :size]), framing.split(audio, lengths)
        assert alone.shape[1] == framing.num_frames(size) == framing.frame_lengths(lengths)
        assert torch.equal(padded[:, : alone.shape[1]], alone)
        joined = framing.join(alone)
        assert torch.equal(framing.join(padded, framing.frame_lengths(lengths))[:, : joined.shape[1]], joined)


def test_chunked_equals_whole():
    for window, hop, _ in geometries(30):
        framing, audio = Framing(window, hop), torch.randn(2, 50 * hop)
        state, blocks = State(), []
        for block in audio.split([hops * hop for hops in (1, 1, 7, 2, 39)], 1):
            blocks.append(framing.join(framing.split(block, None, state).sin(), None, state))
            state = state.next()
        expected = framing.join(framing.split(audio).sin())[:, : 50 * hop - framing.lead]
        torch.testing.assert_close(torch.cat(blocks, 1)[:, framing.lead :], expected)


@pytest.mark.parametrize("align", ALIGNS)
def test_the_exported_form_of_split_gives_the_same_frames(align, monkeypatch):
    for window, hop, size in geometries(20):
        framing, audio = Framing(window, hop, align), torch.randn(2, size)
        with monkeypatch.context() as patch:
            patch.setattr(torch.compiler, "is_exporting", lambda: True)
            exported = framing.split(audio)
        assert torch.equal(exported, framing.split(audio))
