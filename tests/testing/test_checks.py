"""Each check is proved on a separator that has just its fault."""

import pytest
import torch
from torch import nn

import enhkit
from enhkit.dsp import magnitude
from enhkit.layers import RNN, with_history
from enhkit.testing import CHECKS, CheckError, build_subject, check_model, check_separator, run_checks

SMALL = {"encoder": {"name": "stft", "window": 64, "hop": 32}, "rate": 4000}


class Sound(enhkit.MaskSeparator):
    causal = True

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.rnn = RNN(space.size, 8, cell="gru")
        self.head = self.mask_head(8)

    def features(self, frames):
        return (magnitude(frames) + 1e-2).log()

    def hidden(self, x, lengths, state):
        return self.rnn(x, lengths, state)

    def masks(self, frames, lengths, state):
        return self.head(self.hidden(self.features(frames), lengths, state))


class OneMask(Sound):
    def masks(self, frames, lengths, state):
        return super().masks(frames, lengths, state)[:, :1]


class OutOfBounds(Sound):
    def masks(self, frames, lengths, state):
        return 3 * super().masks(frames, lengths, state)


class Raises(Sound):
    def masks(self, frames, lengths, state):
        return self.head(frames)


class AlwaysDropsOut(Sound):
    def features(self, frames):
        return nn.functional.dropout(super().features(frames))


class LogOfZero(Sound):
    def features(self, frames):
        return frames.abs().log()


class NeedsFrames(Sound):
    def hidden(self, x, lengths, state):
        return self.rnn(x + 0 * x[:, 5:6], lengths, state)


class IgnoresLengths(Sound):
    causal = False

    def hidden(self, x, lengths, state):
        return self.rnn(x - x.mean(1, keepdim=True), lengths, state)


class BatchMean(Sound):
    def hidden(self, x, lengths, state):
        return self.rnn(x - x.mean((0, 2), keepdim=True), lengths, state)


class SpareLayer(Sound):
    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.spare = nn.Linear(2, 2)


class RootOfZero(Sound):
    def hidden(self, x, lengths, state):
        return (self.rnn(x, lengths, state) * x.std(-1, keepdim=True).gt(1e-4)).square().sqrt()


class LooseTensor(Sound):
    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.offset = torch.randn(space.size)

    def features(self, frames):
        return super().features(frames) + self.offset


def ahead(frames):
    return nn.functional.pad(frames, (0, 0, -1, 1))


class LooksAhead(Sound):
    def features(self, frames):
        return super().features(ahead(frames))


class LooksAheadBehindZeros(Sound):
    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.scale = nn.Parameter(torch.zeros(space.size))

    def features(self, frames):
        return super().features(frames) + self.scale * super().features(ahead(frames))


class DropsState(Sound):
    def hidden(self, x, lengths, state):
        return self.rnn(x, lengths)


class GrowingState(Sound):
    def hidden(self, x, lengths, state):
        if state is not None:
            state.write(x)
        return self.rnn(x, lengths, state)


class LeavesTorch(Sound):
    def hidden(self, x, lengths, state):
        return self.rnn(torch.from_numpy(x.numpy()), lengths, state)


BROKEN = [
    (OneMask, "shapes", "not (3, 2, 51, 33)"),
    (OutOfBounds, "shapes", "bounds"),
    (Raises, "shapes", "(at test_checks.py:"),
    (AlwaysDropsOut, "repeatable", "second call"),
    (LogOfZero, "finite", "silence gave NaN"),
    (NeedsFrames, "finite", "1 sample(s) raised"),
    (IgnoresLengths, "padding", "when padded"),
    (BatchMean, "leak", "in a batch"),
    (SpareLayer, "gradients", "no gradient reaches spare.weight, spare.bias"),
    (RootOfZero, "gradients", "NaN gradients"),
    (LooseTensor, "storage", "loaded model"),
    (LooksAhead, "future", "changed earlier output"),
    (LooksAheadBehindZeros, "future", "changed earlier output"),
    (DropsState, "chunked", "joined blocks differ"),
    (GrowingState, "chunked", "changed in number or shape"),
    (LeavesTorch, "onnx", "does not export"),
]


@pytest.mark.parametrize("separator, check, found", BROKEN)
def test_a_fault_fails_its_check_and_no_other(separator, check, found):
    results = run_checks(build_subject(separator, **SMALL), skip=["onnx"] * (check != "onnx"))
    (failure,) = (result for result in results if result.status == "failed")
    assert failure.name == check and found in failure.detail
    assert CHECKS[check].remedy in str(failure)


def test_every_check_is_proved():
    assert {check for _, check, _ in BROKEN} == set(CHECKS)


def test_a_sound_separator_passes_and_nothing_is_touched(device):
    model = build_subject(Sound, **SMALL).to(device)
    seed = torch.get_rng_state()
    assert [result.status for result in run_checks(model, skip=["onnx"])] == ["passed"] * (len(CHECKS) - 1)
    assert torch.equal(seed, torch.get_rng_state())
    assert model.training and all(parameter.grad is None for parameter in model.parameters())


def test_a_multichannel_separator_with_its_own_history_passes():
    class Array(Sound):
        multichannel = True

        def forward(self, frames, lengths=None, state=None):
            delayed = with_history(frames[:, 1], 1, state)[:, :-1]
            return super().forward(frames[:, 0] + delayed, lengths, state)

    check_separator(Array, skip=["onnx"], **SMALL)


def test_failures_are_raised_together_with_their_remedies():
    class Twice(SpareLayer, DropsState):
        pass

    with pytest.raises(CheckError, match=r"(?s)gradients.*To mend it.*chunked.*Pass `state`"):
        check_separator(Twice, **SMALL)
    check_separator(Twice, only=["padding", "future"], **SMALL)


def test_a_misspelt_check_is_refused():
    with pytest.raises(enhkit.ConfigError, match="Did you mean 'onnx'"):
        check_model(build_subject(Sound), skip=["onx"])


def test_the_command(cli, tmp_path):
    enhkit.register("separator", "drops-state", DropsState)
    status, out, _ = cli("check", "drops-state", "num_sources=1")
    assert status == 1 and "failed  chunked" in out and "mend chunked first" in out
    status, out, _ = cli("check", "rnn", "separator.hidden=4", "separator.causal=false", "encoder=conv")
    assert status == 0 and out.endswith("7 passed, 3 skipped\n")
    config = tmp_path / "train.yaml"
    config.write_text("model: {separator: drops-state}")
    assert cli("check", config)[0] == 1
    enhkit.save_model(build_subject(Sound), tmp_path / "model")
    assert cli("check", tmp_path / "model", "--skip", "onnx")[0] == 0
    status, _, error = cli("check", "rnnn")
    assert status == 2 and "Did you mean 'rnn'" in error and "pip install -e ." in error
