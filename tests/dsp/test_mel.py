import numpy as np
import pytest

from enhkit.dsp import mel_filterbank


@pytest.mark.parametrize(
    "setting", [(16000, 512, 80, 30, 7600), (22050, 2048, 80, 0, None), (8000, 256, 20, 1200, 3400)]
)
def test_equals_librosa(setting):
    filters = pytest.importorskip("librosa.filters")
    rate, fft, bands, low, high = setting
    expected = filters.mel(sr=rate, n_fft=fft, n_mels=bands, fmin=low, fmax=high)
    np.testing.assert_allclose(mel_filterbank(*setting).T, expected, atol=1e-7)


@pytest.mark.parametrize(("setting", "cause"), [((8000, 512, 40, 0, 7600), "0 to 4000"), ((16000, 64, 80), "between")])
def test_impossible_bands_are_refused(setting, cause):
    with pytest.raises(ValueError, match=cause):
        mel_filterbank(*setting)
