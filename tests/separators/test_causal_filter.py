"""The second stage of `band-gru`."""

import pytest
import torch
from torch.testing import assert_close

import enhkit
from enhkit.testing import build_subject, run_checks

STFT = {"name": "stft", "window": 64, "hop": 32}
LOW = 16
PLAIN = {"name": "band-gru", "size": 4, "inner": 4, "blocks": 1, "bands": [[2, LOW // 2], [1, 16]]}
FILTERED = PLAIN | {"filter_size": 4}


def new_separator(part):
    return enhkit.build_model({"separator": part, "encoder": STFT}).separator


def test_it_passes_the_checks_that_plugins_get():
    model = build_subject(FILTERED, encoder=STFT, num_sources=1)
    assert model.separator.filter.taps.weight.any()
    assert [str(result) for result in run_checks(model) if result.status != "passed"] == []


def test_a_new_filter_changes_nothing():
    plain, filtered = new_separator(PLAIN), new_separator(FILTERED)
    filtered.load_state_dict(plain.state_dict(), strict=False)
    frames = torch.randn(2, 9, 33, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    assert torch.equal(filtered(frames).estimates, plain(frames).estimates)


def test_it_adds_the_weighted_neighbours_of_each_low_bin():
    generator = torch.Generator().manual_seed(0)
    separator = new_separator(FILTERED)
    bias = torch.nn.init.normal_(separator.filter.taps.bias, generator=generator)
    own, before, below, above = torch.view_as_complex(bias.tanh().reshape(4, 2))
    frames = torch.randn(2, 5, 33, dtype=torch.complex64, generator=generator)
    separation = separator(frames)
    masked = frames * separation.extras["mask"][:, 0]
    expected = masked.clone()
    for t in range(5):
        for k in range(LOW):
            expected[:, t, k] += own * masked[:, t, k] + below * masked[:, t, abs(k - 1)] + above * masked[:, t, k + 1]
            if t:
                expected[:, t, k] += before * (-1) ** k * masked[:, t - 1, k]
    assert_close(separation.estimates[:, 0], expected)


def test_a_silent_frame_stays_silent():
    frames = torch.tensor([1, 0, 1], dtype=torch.complex64)[None, :, None].expand(1, 3, 33)
    estimates = build_subject(FILTERED, encoder=STFT, num_sources=1).separator(frames).estimates
    assert estimates[0, 0].any(1).tolist() == [True, False, True]


def test_one_group_of_bands_is_filtered_up_to_the_last_bin():
    separator = new_separator(FILTERED | {"bands": [[4, 8]]})
    torch.nn.init.ones_(separator.filter.taps.bias)
    separation = separator(torch.ones(1, 3, 33, dtype=torch.complex64))
    changed = (separation.estimates != separation.extras["mask"])[0, 0].all(0)
    assert changed.tolist() == [True] * 32 + [False]


@pytest.mark.parametrize(
    ("size", "num_sources", "message"), [(4, 2, "needs one source, not 2"), (-1, 1, "filter_size must be at least 0")]
)
def test_wrong_settings_are_refused(size, num_sources, message):
    with pytest.raises(enhkit.ConfigError, match=message):
        enhkit.build_model({"separator": PLAIN | {"filter_size": size}, "encoder": STFT, "num_sources": num_sources})
