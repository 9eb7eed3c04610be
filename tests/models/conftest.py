"""Small separators that each use a part of the interface, and batches for them."""

import pytest
import torch
from torch import nn

import enhkit
from enhkit.dsp import apply_masks, magnitude
from enhkit.layers import RNN, masked_mean


class Informed(enhkit.MaskSeparator):
    """Both kinds of input, the default embedding, and look-ahead."""

    causal = True
    inputs = {"far_end": enhkit.Input("aligned"), "enrolment": enhkit.Input("once")}

    def __init__(self, space, num_sources, look_ahead: int = 2):
        super().__init__(space, num_sources)
        self.look_ahead = look_ahead
        self.rnn = RNN(2 * space.size, 8, cell="gru")
        self.voice = nn.Linear(space.size, 8)
        self.head = self.mask_head(8)

    def masks(self, frames, lengths, state, far_end, enrolment):
        features = torch.cat([magnitude(frames), magnitude(far_end)], -1)
        return self.head(self.rnn(features, lengths, state) + self.voice(enrolment)[:, None])


class Enrolled(enhkit.MaskSeparator):
    """An embedding of its own, with running statistics."""

    inputs = {"enrolment": enhkit.Input("once")}

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.listener = RNN(space.size, 4, cell="gru", bidirectional=True)
        self.norm = nn.BatchNorm1d(8)
        self.first = nn.Linear(space.size, 8)
        self.head = self.mask_head(8)

    def embed(self, name, frames, lengths):
        return self.norm(masked_mean(self.listener(magnitude(frames), lengths), lengths, [1]))

    def masks(self, frames, lengths, state, enrolment):
        return self.head(self.first(magnitude(frames)) * enrolment[:, None])


class Stereo(enhkit.MaskSeparator):
    causal = True
    multichannel = True
    gives_channels = 2
    look_ahead = 1

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.linear = nn.Linear(space.size, num_sources * space.size)

    def masks(self, frames, lengths, state):
        return self.linear(magnitude(frames)).sigmoid().unflatten(-1, (self.num_sources, -1)).permute(0, 3, 1, 2, 4)


class Drawing(enhkit.Sampler):
    """It adds noise to the mixture; in training, to the references."""

    causal = True

    def __init__(self, space, num_sources, seed: int = 0, look_ahead: int = 0):
        super().__init__(space, num_sources, seed)
        self.look_ahead = look_ahead
        self.head = enhkit.layers.MaskHead(space.size, space.size, num_sources)

    def forward(self, frames, lengths=None, state=None):
        estimates = apply_masks(self.delayed(frames, state), self.head(magnitude(frames)))
        return enhkit.Separation(estimates + self.noise(estimates, state))

    def training_forward(self, frames, references, lengths):
        return enhkit.Separation(references, losses={"own": self.head(magnitude(frames)).mean((1, 2, 3))})


@pytest.fixture
def make():
    """Build a small model in evaluation mode round a separator's class, or the name of one of those above."""

    def build(separator, options=None, **config):
        enhkit.register("separator", "subject", globals()[separator] if isinstance(separator, str) else separator)
        small = {"rate": 4000, "encoder": {"name": "stft", "window": 40, "hop": 10}}
        return enhkit.build_model(small | {"separator": {"name": "subject", **(options or {})}} | config).eval()

    return build


@pytest.fixture
def streamed():
    """A model's result in uneven blocks, with the delay removed."""

    @torch.no_grad()
    def run(model, mixture, **inputs):
        hop, size = model.traits.hop, mixture.shape[-1]
        timed = {"mixture": mixture} | {name: inputs[name] for name in model.traits.named("aligned")}
        timed = {
            name: nn.functional.pad(x, (0, model.delay + -(size + model.delay) % hop)) for name, x in timed.items()
        }
        state, blocks, start = enhkit.State(), [], 0
        while start < timed["mixture"].shape[-1]:
            stop = start + hop * (1 + len(blocks) % 3)
            blocks.append(
                model.separate(state=state, **inputs | {name: x[..., start:stop] for name, x in timed.items()})
            )
            assert all(len(tensor) == len(mixture) for tensor in state.tensors)
            state, start = state.next(), stop
        return torch.cat(blocks, -1)[..., model.delay : model.delay + size]

    return run
