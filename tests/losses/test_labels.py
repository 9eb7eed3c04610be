import pytest
import torch

from enhkit import Part, Scene


def label(name, signals, others):
    signals, others = (torch.tensor(x, dtype=torch.complex64).reshape(1, -1, 1, 1) for x in (signals, others))
    mixture = signals.sum(1, keepdim=True) + others.sum(1, keepdim=True)
    return Part(name).build("target")(Scene(signals, others, mixture)).flatten().tolist()


# Sources 3 and -1, noise 2+3j: the mixture is 4+3j, of magnitude 5, and cos θ is 0.8 and -0.8.
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IBM", [0, 0]),
        ("irm", [3 / (4 + 13**0.5), 1 / (4 + 13**0.5)]),
        ("Iam", [0.6, 0.2]),
        ("PSM", [0.48, -0.16]),
        ("npsm", [0.48, 0]),
        ("PSM^2", [0.288, -0.032]),
        ("cIRM", [0.48 - 0.36j, -0.16 + 0.12j]),
    ],
)
def test_values_worked_out_on_paper(name, expected):
    assert label(name, [3, -1], [2 + 3j]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("ibm", [1, 0]), ("iam", [1, 1]), ("psm", [1, -1]), ("npsm", [1, 0]), ("psm^2", [1, -1]), ("cirm", [2, -2])],
)
def test_sources_that_nearly_cancel_are_clipped(name, expected):
    assert label(name, [10, -9], [0]) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["irm", "iam", "psm", "npsm", "psm^2", "cirm"])
def test_silence_is_zero(name):
    assert label(name, [0], [0]) == [0]
