import pytest
import torch

import enhkit


class Inverted(enhkit.MaskSeparator):
    def masks(self, frames, lengths, state):
        return torch.full_like(frames.real[:, None], -4)


@pytest.mark.parametrize("origin", ["built-in speech", "vm-review.flac"])
def test_the_level_and_sign_are_restored(origin, sample, tmp_path):
    enhkit.register("separator", "inverted", Inverted)
    model = enhkit.build_model({"separator": "inverted", "loss_type": "si_snr"}).eval()
    mixtures = sample / "speech/dev/june" / origin if origin.endswith(".flac") else None
    assert origin in enhkit.restore_level(model, mixtures, fallback=tmp_path / "absent.scp")
    assert model.gain.item() == pytest.approx(-0.25, abs=1e-4)
