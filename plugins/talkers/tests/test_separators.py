"""What holds for every separator, on this plugin's two."""

import pytest
import torch

import enhkit
from enhkit.testing import check_separator

GRID_MASK = {"name": "grid-mask", "size": 4, "hidden": 6, "blocks": 2, "heads": 2}
PITCH_GRID = {"name": "pitch-grid", "size": 4, "pitch_size": 4, "frame_size": 8, "hidden": 4, "pitches": 8}

both = pytest.mark.parametrize("separator", [GRID_MASK, PITCH_GRID], ids=lambda part: part["name"])


@both
def test_it_passes_the_checks(separator):
    check_separator(separator, encoder={"name": "stft", "window": 64, "hop": 32}, num_sources=2)


@both
@torch.no_grad()
def test_a_quieter_mixture_gives_the_same_estimates_quieter(separator):
    model, x = enhkit.build_model({"separator": separator, "num_sources": 2}).eval(), torch.randn(1, 3000) / 10
    torch.testing.assert_close(model.separate(x / 100) * 100, model.separate(x), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "separator, message",
    [({"name": "grid-mask", "fine_hz": 9000}, "half the rate"), ({"name": "pitch-grid"}, "num_sources: 2")],
)
def test_a_wrong_option_is_named(separator, message):
    with pytest.raises(enhkit.ConfigError, match=message):
        enhkit.build_model({"separator": separator})
