"""Each check is proved on a separator that has just its fault."""

import pytest
import torch
from torch import nn

import enhkit
from enhkit.dsp import apply_masks, magnitude
from enhkit.layers import RNN, delay, masked_mean, with_history
from enhkit.testing import (
    CHECKS,
    CheckError,
    build_subject,
    check_model,
    check_separator,
    has_batch_first_state,
    run_checks,
)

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


class FaintlyLooksAhead(Sound):
    def features(self, frames):
        return super().features(frames) + 1e-12 * super().features(ahead(frames))


class LooksAheadBehindAGate(Sound):
    """No gradient shows this leak, and its own weights hide it."""

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.gate = nn.Parameter(torch.full((space.size,), -60.0))

    def features(self, frames):
        return super().features(frames) + self.gate.sigmoid() * super().features(ahead(frames)).detach()


class FaintlyDropsState(Sound):
    def hidden(self, x, lengths, state):
        return self.rnn(x + 1e-4 * delay(x, 1, None), lengths, state)


class StartsFromOnes(Sound):
    def hidden(self, x, lengths, state):
        last = torch.ones_like(x[:, :1])
        if state is not None:
            kept = state.read(last.shape, x)
            last = kept if state.previous else last
            state.write(x[:, -1:])
        return self.rnn(x + torch.cat([last, x[:, :-1]], 1), lengths, state)


class BatchSecond(Sound):
    def hidden(self, x, lengths, state):
        last = delay(x.transpose(0, 1), 1, state, 0).transpose(0, 1)
        return self.rnn(x + last, lengths, state)


class ClaimsBatchFirst(BatchSecond):
    batch_first = True


class WithInputs(Sound):
    inputs = {"far_end": enhkit.Input("aligned"), "enrolment": enhkit.Input("once")}

    def embed(self, name, frames, lengths):
        return masked_mean(self.features(frames), lengths, [1])

    def side(self, far_end, enrolment):
        return self.features(far_end) + enrolment[:, None]

    def masks(self, frames, lengths, state, far_end, enrolment):
        return self.head(self.hidden(self.features(frames) + self.side(far_end, enrolment), lengths, state))


class IgnoresAnInput(WithInputs):
    def side(self, far_end, enrolment):
        return self.features(far_end)


class EmbedsThePadding(WithInputs):
    def embed(self, name, frames, lengths):
        return self.features(frames).mean(1)


class LogOfASilentInput(WithInputs):
    def side(self, far_end, enrolment):
        return far_end.abs().log() + enrolment[:, None]


class SeesALaterInput(WithInputs):
    def side(self, far_end, enrolment):
        return super().side(ahead(far_end), enrolment)


class Waits(Sound):
    look_ahead = 2


class SeesMoreThanDeclared(LooksAhead):
    look_ahead = 2


class ForgetsToDelay(Waits):
    def forward(self, frames, lengths=None, state=None):
        masks = self.masks(frames, lengths, state)
        return enhkit.Separation(apply_masks(frames, masks), {"mask": masks})


class Stereo(Sound):
    multichannel = True
    gives_channels = 2

    def features(self, frames):
        return super().features(frames).mean(1)


class MonoTwice(Stereo):
    def forward(self, frames, lengths=None, state=None):
        return super().forward(frames[:, [0, 0]], lengths, state)


class Samples(enhkit.Sampler):
    causal = True

    def __init__(self, space, num_sources, seed: int = 0):
        super().__init__(space, num_sources, seed)
        self.scale = nn.Parameter(torch.ones(space.size))

    def draw(self, like, state):
        return self.noise(like, state)

    def forward(self, frames, lengths=None, state=None):
        masks = self.scale * self.draw(magnitude(frames)[:, None].expand(-1, self.num_sources, -1, -1), state)
        return enhkit.Separation(apply_masks(frames, masks))


class TrainsOtherwise(Samples):
    """Only training has gradients, as in flow matching."""

    forward = torch.no_grad()(Samples.forward)

    def training_forward(self, frames, references, lengths):
        return enhkit.Separation(references * self.scale + frames[:, None])


class IgnoresItsSeed(Samples):
    def draw(self, like, state):
        return like


class DrawsFromTorch(Samples):
    def draw(self, like, state):
        return torch.randn_like(like)


class ConvolvesByFft(Sound):
    """It is causal, but for rounding errors, which reach every frame."""

    def hidden(self, x, lengths, state):
        padded = with_history(x, 2, state)
        size = 2 * padded.shape[1]
        kernel = torch.fft.rfft(x.new_tensor([0.5, 0.3, 0.2]), size)[:, None]
        x = torch.fft.irfft(torch.fft.rfft(padded, size, 1) * kernel, size, 1)[:, 2 : size // 2]
        return self.rnn(x, lengths, state)


class NamesItsPrecision(Sound):
    def hidden(self, x, lengths, state):
        return self.rnn(x.float() + torch.zeros(x.shape[-1], dtype=torch.float32), lengths, state)


LEAKS = "future chunked"
BROKEN = [
    (OneMask, "shapes", "(batch, sources, frames, features)"),
    (OutOfBounds, "shapes", "bounds"),
    (Raises, "shapes", "(at test_checks.py:"),
    (Raises, "shapes", "33 complex features, from a window of 64 and a hop of 32"),
    (AlwaysDropsOut, "repeatable", "second call"),
    (DrawsFromTorch, "repeatable", "second call"),
    (LogOfZero, "finite", "silence gave NaN"),
    (LogOfASilentInput, "finite", "NaN"),
    (NeedsFrames, "finite", "1 sample(s) raised"),
    (IgnoresLengths, "padding", "when padded"),
    (BatchMean, "leak", "in a batch"),
    (SpareLayer, "gradients", "no gradient reaches spare.weight, spare.bias"),
    (RootOfZero, "gradients", "NaN gradients"),
    (LooseTensor, "storage", "loaded model"),
    (IgnoresAnInput, "inputs", "changing enrolment does not"),
    (EmbedsThePadding, "inputs", "when padded"),
    (ForgetsToDelay, "look_ahead", "2 frame(s) before the mixture"),
    (MonoTwice, "channels", "0 and 1 are the same"),
    (IgnoresItsSeed, "seed", "another seed"),
    (LooksAhead, LEAKS, "changed earlier output"),
    (LooksAheadBehindZeros, LEAKS, "changed earlier output"),
    (LooksAheadBehindAGate, LEAKS, "changed earlier output"),
    (FaintlyLooksAhead, LEAKS, "has a gradient"),
    (SeesALaterInput, LEAKS, "later far_end"),
    (SeesMoreThanDeclared, LEAKS, "beyond the look-ahead of 2"),
    (DropsState, "chunked", "joined blocks differ"),
    (FaintlyDropsState, "chunked", "where they are cut"),
    (GrowingState, "chunked", "changed in number or shape"),
    (StartsFromOnes, "chunked", "state of zeros"),
    (ClaimsBatchFirst, "batch_first", "declares batch_first"),
    (LeavesTorch, "onnx", "does not export"),
]


def statuses(model, **options):
    return {result.name: result.status for result in run_checks(model, **options)}


@pytest.mark.parametrize("separator, checks, found", BROKEN)
def test_a_fault_fails_its_checks_and_no_other(separator, checks, found):
    results = run_checks(build_subject(separator, num_sources=2, **SMALL), skip=["onnx"] * (checks != "onnx"))
    failures = [result for result in results if result.status == "failed"]
    assert [failure.name for failure in failures] == checks.split() and found in failures[0].detail
    assert CHECKS[failures[0].name].remedy in str(failures[0])


def test_every_check_is_proved():
    assert {check for _, checks, _ in BROKEN for check in checks.split()} == set(CHECKS)


class CentredConv(Sound):
    def __init__(self, space, num_sources, layers: int = 3, last: float = 1.0):
        super().__init__(space, num_sources)
        self.conv = nn.Conv1d(257, 128, 3, padding=1)
        self.rnn = RNN(128, 128, layers)
        self.head = self.mask_head(128)
        self.head.linear.weight.data *= last

    def hidden(self, x, lengths, state):
        return self.rnn(self.conv(x.mT).mT, lengths, state)


@pytest.mark.parametrize("options", [{}, {"layers": 8}, {"last": 0.0}, {"last": 1e-20}])
def test_a_centred_convolution_is_found_however_weakly_the_network_responds(options):
    enhkit.register("separator", "centred-conv", CentredConv)
    model = enhkit.build_model({"separator": {"name": "centred-conv", **options}})
    assert statuses(model, only=["future", "chunked"]) == {"future": "failed", "chunked": "failed"}


def test_a_sound_separator_passes_and_nothing_is_touched(device):
    model = build_subject(Sound, **SMALL).to(device)
    seed = torch.get_rng_state()
    assert list(statuses(model, skip=["onnx"]).values()) == ["passed"] * 10
    assert torch.equal(seed, torch.get_rng_state()) and torch.get_default_dtype() == torch.float32
    assert model.training and all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize(
    "separator, switched_on",
    [
        (WithInputs, {"inputs"}),
        (Waits, {"look_ahead"}),
        (Stereo, {"channels"}),
        (Samples, {"seed"}),
        (TrainsOtherwise, {"seed"}),
        (ConvolvesByFft, set()),
        (NamesItsPrecision, set()),
    ],
)
def test_a_declaration_switches_its_check_on_and_sound_separators_pass(separator, switched_on):
    results = list(run_checks(build_subject(separator, **SMALL), skip=["onnx"]))
    assert [str(result) for result in results if result.status != "passed"] == []
    assert {result.name for result in results} & {"inputs", "look_ahead", "channels", "seed"} == switched_on


def test_state_that_is_not_batch_first_is_told_and_does_not_fail():
    model = build_subject(BatchSecond, **SMALL).eval()
    (other,) = (result for result in run_checks(model, skip=["onnx"]) if result.status != "passed")
    assert other.status == "skipped" and "not batch-first" in other.detail
    assert not has_batch_first_state(model)
    assert has_batch_first_state(build_subject(Sound, **SMALL).eval())


class AssertsOneSource(Sound):
    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        assert num_sources == 1


@pytest.mark.parametrize("separator", [OneMask, AssertsOneSource])
def test_a_separator_for_one_source_passes(separator, cli):
    enhkit.register("separator", "lone", separator)
    status, out, error = cli("check", "lone", "--skip", "onnx")
    assert status == 0 and out.endswith("10 passed\n") and "checked with one" in error
    assert cli("check", "lone", "num_sources=2")[0] != 0


class Echo(nn.Module):
    """A model of the user's own, with nothing but the protocol."""

    traits = enhkit.Traits(rate=4000, hop=16, delay=0, max_hops=8, causal=True, num_sources=1, multichannel=False)

    def __init__(self, passes_state):
        super().__init__()
        self.passes_state = passes_state
        self.gain = nn.Parameter(torch.tensor(0.5))

    def separate(self, mixture, lengths=None, state=None):
        assert state is None or mixture.shape[-1] <= 8 * 16
        return (mixture + self.gain * delay(mixture, 5, state if self.passes_state else None))[:, None]


def test_any_model_with_the_protocol_is_checked():
    found = statuses(Echo(passes_state=True), skip=["onnx"])
    assert found.pop("storage") == "skipped" and set(found.values()) == {"passed"}
    assert statuses(Echo(passes_state=False), skip=["onnx"])["chunked"] == "failed"
    with pytest.raises(enhkit.ConfigError, match="this is a Linear"):
        check_model(nn.Linear(2, 2))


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
