import numpy as np
import pytest
from scipy.signal import ShortTimeFFT

from enhkit.inference import Stft


@pytest.mark.parametrize("size", [300, 1024, 1025])
def test_it_is_scipys_transform(noise, size):
    signals, stft = noise(2, size), Stft(np.hamming(512), 128)
    expected = ShortTimeFFT(np.hamming(512), 128, 1, phase_shift=None).stft(signals).swapaxes(1, 2)
    np.testing.assert_allclose(stft.analyse(signals), expected, atol=1e-5)


@pytest.mark.parametrize("size", [1, 99, 100, 1234])
@pytest.mark.parametrize("hop, hops_a_window", [(100, 4), (25, 3)])
def test_synthesis_gives_the_signal_back(noise, size, hop, hops_a_window):
    signals, stft = noise(2, 3, size), Stft.hann(hop, hops_a_window)
    np.testing.assert_allclose(stft.synthesise(stft.analyse(signals), size), signals, atol=1e-6)
