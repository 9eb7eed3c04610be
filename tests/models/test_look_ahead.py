import pytest
import torch
from torch import nn

import enhkit
from enhkit import Batch, ConfigError
from enhkit.dsp import add_axis, magnitude
from enhkit.layers import TimeConv

AHEAD = 2


class Late(enhkit.MaskSeparator):
    """A causal convolution, declared to be about the frame at its centre."""

    causal = True
    look_ahead = AHEAD

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.conv = TimeConv(space.size, 6, 2 * AHEAD + 1, causal=self.causal)
        self.head = self.mask_head(6)

    def masks(self, frames, lengths, state):
        return self.head(self.conv(magnitude(frames), lengths, state))


class Centred(Late):
    """The same network in its usual form."""

    causal = False
    look_ahead = 0


class Through(enhkit.Separator):
    causal = True
    look_ahead = 3

    def forward(self, frames, lengths=None, state=None):
        return enhkit.Separation(add_axis(self.delayed(frames, state), 1))


def padded_batch(num_sources=2):
    references = torch.randn(2, num_sources, 257)
    return Batch({"mixture": references.sum(1), "references": references}, {"mixture": torch.tensor([257, 103])})


@pytest.mark.parametrize("align", ["causal", "center", "reflect", "start", "valid"])
def test_it_equals_the_centred_network_in_estimates_masks_and_losses(make, align):
    loss = [{"output": "waveform"}, {"output": "mask", "target": "irm", "criterion": "mse"}]
    loss += [{"output": "spectrum", "criterion": "mse"}]
    config = {"num_sources": 2, "loss": loss, "encoder": {"name": "stft", "window": 40, "hop": 10, "align": align}}
    late, centred, batch = make(Late, **config), make(Centred, **config), padded_batch()
    centred.load_state_dict(late.state_dict())
    torch.testing.assert_close(late.predict(batch)["estimates"], centred.predict(batch)["estimates"])
    torch.testing.assert_close(late.losses(batch).terms, centred.losses(batch).terms, atol=1e-4, rtol=1e-4)
    for size in (1, 39, 100):
        mixture = torch.randn(1, size)
        torch.testing.assert_close(late.analyse(mixture).extras, centred.analyse(mixture).extras)


@pytest.mark.parametrize("encoder", ["stft", "conv"])
@pytest.mark.parametrize("consistent", [False, True])
def test_a_stream_is_later_by_the_look_ahead(make, streamed, encoder, consistent):
    encoder = {"name": encoder, "window": 40, "hop": 10}
    model, mixture = make(Late, num_sources=2, encoder=encoder, mixture_consistency=consistent), torch.randn(2, 333)
    assert (model.delay, model.traits.latency) == (30 + AHEAD * 10, 40 + AHEAD * 10)
    torch.testing.assert_close(streamed(model, mixture), model.separate(mixture))


def test_a_plain_separator_gets_its_frames_back_in_time(make, streamed):
    model, mixture = make(Through), torch.randn(2, 95)
    torch.testing.assert_close(model.separate(mixture)[:, 0], mixture)
    torch.testing.assert_close(streamed(model, mixture)[:, 0], mixture)


def test_a_stream_equals_the_whole_though_silence_has_frames_and_the_decoder_a_memory(make, streamed):
    class Biased(enhkit.Encoder):
        def __init__(self, rate):
            super().__init__(enhkit.FeatureSpace(rate, 12, enhkit.dsp.Framing(20, 10), learned=True))
            self.linear = nn.Linear(20, 12)

        def forward(self, waveform, lengths=None, state=None):
            return self.linear(self.space.framing.split(waveform, lengths, state))

    class Remembering(enhkit.Decoder):
        causal = True

        def __init__(self, encoder):
            super().__init__(encoder.space)
            self.rnn = enhkit.layers.RNN(12, 20)

        def forward(self, frames, lengths=None, state=None):
            return self.space.framing.join(self.rnn(frames[:, 0], lengths, state)[:, None], lengths, state)

    class Mapping(Late):
        def forward(self, frames, lengths=None, state=None):
            return enhkit.Separation(self.masks(frames, lengths, state))

    enhkit.register("encoder", "biased", Biased)
    enhkit.register("decoder", "remembering", Remembering)
    model, mixture = make(Mapping, encoder="biased", decoder="remembering"), torch.randn(2, 125)
    torch.testing.assert_close(streamed(model, mixture), model.separate(mixture))


@pytest.mark.parametrize("value", [-1, 1.5, True])
def test_it_is_a_count_of_frames(make, value):
    with pytest.raises(ConfigError, match="look_ahead is a whole number of frames"):
        make(type("Wrong", (Late,), {"look_ahead": value}))
