import numpy as np
import pytest
import scipy.signal
import torch

from enhkit.audio import find_audio, read_audio
from enhkit_ppg import MfccEncoder


@pytest.fixture
def speech(sample):
    return torch.from_numpy(read_audio(find_audio(sample / "speech/dev")[0], 16000)[0][:16000, 0])


@pytest.mark.parametrize(("hop", "align", "padding"), [(80, "center", "constant"), (160, "reflect", "reflect")])
def test_equals_librosa(speech, hop, align, padding):
    librosa = pytest.importorskip("librosa")
    emphasised = scipy.signal.lfilter([1, -0.97], [1], speech.numpy())
    mel = librosa.feature.melspectrogram(
        y=emphasised,
        sr=16000,
        n_fft=512,
        win_length=400,
        hop_length=hop,
        n_mels=80,
        fmin=30,
        fmax=7600,
        pad_mode=padding,
    )
    static = librosa.feature.mfcc(S=np.maximum(librosa.power_to_db(mel, top_db=None) - 20, -80), n_mfcc=13)
    expected = np.concatenate([static, librosa.feature.delta(static), librosa.feature.delta(static, order=2)]).T
    assert expected.shape == (1 + 16000 // hop, 39)
    np.testing.assert_allclose(MfccEncoder(16000, hop=hop, align=align)(speech[None])[0], expected, atol=2e-3)


@pytest.mark.parametrize("size", [1, 79, 80, 500, 641, 2000])
def test_padding_never_enters(size):
    encoder, batch = MfccEncoder(16000, level_frames=5), torch.randn(2, 3000)
    alone = encoder(batch[:1, :size])
    torch.testing.assert_close(
        encoder(batch, torch.tensor([size, 3000]))[:1, : alone.shape[1]], alone, atol=1e-3, rtol=0
    )


def test_level_frames_removes_the_level(speech):
    encoder = MfccEncoder(16000, coefficients=None, level_frames=40)
    torch.testing.assert_close(encoder(speech[None] / 30), encoder(speech[None] * 30), atol=0.2, rtol=0)


@pytest.mark.parametrize("level_frames", [0, 10])
def test_gradients_reach_the_waveform_and_stay_finite_in_silence(level_frames, device):
    waveform = torch.cat([torch.randn(1, 2000), torch.zeros(1, 4000)], 1).to(device).requires_grad_()
    MfccEncoder(16000, level_frames=level_frames).to(device)(waveform).square().sum().backward()
    assert waveform.grad.isfinite().all() and waveform.grad[0, :2000].abs().min() > 0
