import pytest
import scipy.signal
import torch

from enhkit.dsp import add_axis, apply_masks, compress, magnitude, make_window, power


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_values_equal_the_plain_formulas(dtype):
    x, masks = torch.randn(2, 5, 7, dtype=dtype), torch.randn(2, 3, 5, 7)
    torch.testing.assert_close(power(x.conj()), x.abs() ** 2)
    torch.testing.assert_close(magnitude(x), x.abs())
    torch.testing.assert_close(compress(x, 0.3), x.sgn() * x.abs() ** 0.3)
    torch.testing.assert_close(apply_masks(x, masks), x[:, None] * masks)
    assert all(torch.equal(add_axis(x, dim), x.unsqueeze(dim)) for dim in range(-4, 4))


@pytest.mark.parametrize("function", [magnitude, compress])
def test_gradients_are_finite_at_zero(function):
    x = torch.zeros(3, dtype=torch.complex64, requires_grad=True)
    function(x).real.sum().backward()
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("name", ["hann", "hamming", "symmetric_hamming"])
def test_windows_equal_scipys(name):
    expected = scipy.signal.get_window(name.split("_")[-1], 64, fftbins="symmetric" not in name)
    assert make_window(name, 64).numpy() == pytest.approx(expected, abs=1e-6)
