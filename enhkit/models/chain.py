"""An encoder, a separator and a decoder in a row: all of the enhancement model that inference needs."""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.config import Part
from enhkit.dsp import average_spectrum
from enhkit.errors import ConfigError, InputError
from enhkit.interfaces import Batch, Decoder, Encoder, Model, Separation, Separator
from enhkit.layers import State, delay, pick_channel, zero_padding
from enhkit.models.declarations import (
    check_declarations,
    check_separation,
    check_signals,
    declared_inputs,
    input_advice,
    input_channels,
)
from enhkit.models.look_ahead import LookAhead
from enhkit.traits import Traits

#: The limits of one call in a stream, since running statistics and attention cost the square of its length.
MAX_HOPS = 1024
MAX_SECONDS = 4


class Chain(Model):
    """A `Runnable` made of three parts. `EnhancementModel` documents the arguments, and adds what training needs."""

    gain: Tensor

    def __init__(
        self,
        separator: Part,
        encoder: Part,
        decoder: Part | None,
        rate: int,
        num_sources: int,
        ref_channel: int,
        mixture_consistency: bool,
        fixed_order: bool,
    ) -> None:
        super().__init__(rate)
        if num_sources < 1 or ref_channel < 0:
            raise ValueError("num_sources must be at least 1, and ref_channel at least 0")
        if mixture_consistency and num_sources == 1:
            raise ValueError("with one source, mixture_consistency would return the mixture itself")
        self.num_sources = num_sources
        self.ref_channel = ref_channel
        self.mixture_consistency = mixture_consistency
        self.encoder: Encoder = encoder.build("encoder", rate=rate)
        space = self.encoder.space
        self.space = space
        self.separator: Separator = separator.build(
            "separator", space=space, num_sources=num_sources, ref_channel=ref_channel
        )
        self.separator.ref_channel = ref_channel
        check_declarations(self.separator)
        if decoder is None and not space.complex and not space.learned:
            raise ValueError(f"the encoder {encoder.name} has no inverse: name a decoder")
        decoder = decoder or Part("stft" if space.complex else "conv", "model.decoder")
        self.decoder: Decoder = decoder.build("decoder", encoder=self.encoder)
        self.register_buffer("gain", torch.ones(num_sources, 1))
        self.traits = self._derive_traits(fixed_order)
        if mixture_consistency and self.traits.out_channels not in (None, self.traits.channels):
            raise ValueError("mixture_consistency needs a separator whose takes_channels equals its gives_channels")
        self._look_ahead = LookAhead(self.separator.look_ahead)
        self._embedding_shapes = {name: self._probe_embedding(name) for name in self.traits.named("once")}

    def _derive_traits(self, fixed_order: bool) -> Traits:
        separator = self.separator
        hop = self.space.hop
        causal = self.encoder.causal and separator.causal and self.decoder.causal
        return Traits(
            rate=self.rate,
            hop=hop,
            delay=self.space.framing.lead + separator.look_ahead * hop if causal else 0,
            max_hops=max(1, min(MAX_HOPS, MAX_SECONDS * self.rate // hop)),
            causal=causal,
            num_sources=self.num_sources,
            multichannel=separator.multichannel,
            ref_channel=self.ref_channel,
            fixed_order=fixed_order,
            channels=input_channels(separator),
            inputs=declared_inputs(separator),
            out_channels=separator.gives_channels,
            stochastic=separator.stochastic,
            speech_probability=causal and "speech_probability" in separator.outputs,
        )

    @torch.no_grad()
    def _probe_embedding(self, name: str) -> torch.Size:
        """The shape of one item's embedding, found without touching any running statistics."""
        modes = {module: module.training for module in self.modules()}
        self.eval()
        embedding = self._embed(name, torch.zeros(1, self.rate), None)
        longer = self._embed(name, torch.zeros(1, 2 * self.rate), None)
        for module, mode in modes.items():
            module.training = mode
        if not isinstance(embedding, Tensor) or not embedding.is_floating_point() or embedding.shape[:1] != (1,):
            raise ValueError(f"{type(self.separator).__name__}.embed must give one real tensor (batch, ...) for {name}")
        self._check_embedding(name, longer, embedding.shape[1:])
        return embedding.shape[1:]

    def _check_embedding(self, name: str, embedding: Tensor, shape: torch.Size) -> None:
        if embedding.shape[1:] != shape:
            raise ConfigError(
                f"{type(self.separator).__name__}.embed gives {name} a shape that depends on its length: "
                "reduce over the frames, as enhkit.layers.masked_mean does"
            )

    @property
    def causal(self) -> bool:
        """Whether the model streams."""
        return self.traits.causal

    @property
    def multichannel(self) -> bool:
        """Whether the separator takes all channels of a recording at once."""
        return self.traits.multichannel

    @property
    def delay(self) -> int:
        """The samples by which a stream's output is late, look-ahead included; 0 if the model is not causal."""
        return self.traits.delay

    def embed(self, name: str, waveform: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Reduce a `once` input to the embedding that `separate` takes.

        Args:
            name: The input's name.
            waveform: Its samples at the model's rate, `(B, M)`.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.

        Returns:
            The embedding, `(B, ...)`.
        """
        if name not in self._embedding_shapes:
            raise ConfigError(f"this model has no input named {name} of the kind once")
        if waveform.ndim != 2 or waveform.shape[-1] == 0:
            raise InputError(
                f"the input {name} must be one channel of audio, (batch, samples), "
                f"and has the shape {tuple(waveform.shape)}"
            )
        embedding = self._embed(name, waveform, lengths)
        self._check_embedding(name, embedding, self._embedding_shapes[name])
        return embedding

    def _embed(self, name: str, waveform: Tensor, lengths: Tensor | None) -> Tensor:
        with torch.autocast(waveform.device.type, enabled=False):
            frames = self.encoder(waveform, lengths, None)
        frame_lengths = self.space.framing.frame_lengths(lengths)
        frames = zero_padding(frames, frame_lengths, -2)
        if own_embed := getattr(type(self.separator), "embed", None):
            return own_embed(self.separator, name, frames, frame_lengths)
        return average_spectrum(frames, frame_lengths)

    def inputs_of(self, batch: Batch) -> dict[str, Tensor]:
        """Take the separator's further inputs from a batch, embedding those of the kind `once`.

        Args:
            batch: Data with a field for each declared input.

        Returns:
            The keywords for `separate` or `analyse`.
        """
        inputs = {}
        for name, kind in self.traits.inputs.items():
            if name not in batch:
                raise ConfigError(f"the data has no {name}: {input_advice(name, kind)}")
            inputs[name] = self.embed(name, batch[name], batch.lengths(name)) if kind == "once" else batch[name]
        return inputs

    def separate(
        self, mixture: Tensor, lengths: Tensor | None = None, state: State | None = None, **inputs: Tensor
    ) -> Tensor:
        """Separate waveforms, differentiably.

        Args:
            mixture: Waveforms at the model's rate, `(B, [C,] N)`. In a stream, N is a whole number of hops.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.
            **inputs: Each `aligned` input as a waveform `(B, N)`. Each `once` input as its embedding, or as its
                waveform `(B, M)` without padding; one item of it may serve the whole batch.

        Returns:
            The sources, `(B, S, [C,] N)`, each at its level in the mixture. In a stream they are `delay` samples late.

        Raises:
            ConfigError: A model that is not causal is given a `state`, or an input is missing or unknown.
            InputError: The mixture or an input has the wrong shape.
        """
        if state is not None and not self.causal:
            raise ConfigError("this model is not causal, so it cannot stream; run it on whole recordings")
        channels = (self.traits.out_channels,) if self.traits.out_channels else ()
        if mixture.shape[-1] == 0:
            check_signals(self.traits, mixture, inputs)
            return mixture.new_zeros(len(mixture), self.num_sources, *channels, 0)
        separation = self.analyse(mixture, lengths, state, **inputs)
        return self._waveforms(separation, mixture, lengths, state)

    def separate_and_detect(self, mixture: Tensor, state: State, **inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Separate a stream's next block, and report the separator's extra `speech_probability`.

        Args:
            mixture: The block, `(B, [C,] N)`, a whole number of hops.
            state: The stream's state.
            **inputs: As for `separate`.

        Returns:
            The sources as from `separate`, and the probability that each speaks in each hop, `(B, S, hops)`.
        """
        separation = self.analyse(mixture, None, state, **inputs)
        probability = separation.extras.get("speech_probability")
        if probability is None or probability.ndim != 4 or probability.shape[-1] != 1:
            raise ConfigError(
                f"{type(self.separator).__name__} declares speech_probability, "
                "so it must give that extra as (batch, sources, frames, 1)"
            )
        return self._waveforms(separation, mixture, None, state), probability.flatten(2)

    def _waveforms(
        self, separation: Separation, mixture: Tensor, lengths: Tensor | None, state: State | None
    ) -> Tensor:
        waveforms = self.decode(separation, mixture, lengths, state)
        return waveforms * (self.gain[:, None] if self.traits.out_channels else self.gain)

    def analyse(
        self, mixture: Tensor, lengths: Tensor | None = None, state: State | None = None, **inputs: Tensor
    ) -> Separation:
        """Run the encoder and the separator, without the decoder.

        Args:
            mixture: As for `separate`.
            lengths: As for `separate`.
            state: As for `separate`.
            **inputs: As for `separate`.

        Returns:
            The estimates' frames, and extras such as masks. For a whole signal they have the mixture's timing.
            In a stream they are late by the separator's look-ahead.
        """
        return self._analyse(mixture, lengths, state, inputs, None)

    def _analyse(
        self,
        mixture: Tensor,
        lengths: Tensor | None,
        state: State | None,
        inputs: dict[str, Tensor],
        reference_frames: Tensor | None,
    ) -> Separation:
        """`analyse`; or with `reference_frames`, the same through the separator's `training_forward`."""
        check_signals(self.traits, mixture, inputs)
        if not self.multichannel:
            mixture = self._reference_channel(mixture)
        elif mixture.ndim == 2:
            mixture = mixture[:, None]
        with torch.autocast(mixture.device.type, enabled=False):
            frames = self._look_ahead.encode(self.encoder, mixture, lengths, state)
            keywords = {
                name: self._look_ahead.encode(self.encoder, inputs[name], lengths, state)
                for name in self.traits.named("aligned")
            }
        keywords |= {name: self._embedding(name, inputs[name], mixture) for name in self.traits.named("once")}
        frame_lengths = self._look_ahead.extend(self.space.framing.frame_lengths(lengths))
        if reference_frames is None:
            separation = self.separator(frames, frame_lengths, state, **keywords)
        else:
            late = F.pad(reference_frames, (0, 0, self._look_ahead.count, 0))
            late = zero_padding(late, frame_lengths, -2)
            separation = self.separator.training_forward(frames, late, frame_lengths, **keywords)
        check_separation(self.separator, separation, frames)
        separation.estimates = separation.estimates.to(frames.dtype)
        for name, declared in self.separator.outputs.items():
            if declared.estimate and name in separation.extras:
                separation.extras[name] = separation.extras[name].to(frames.dtype)
        return self._look_ahead.align(separation) if state is None else separation

    def _embedding(self, name: str, given: Tensor, mixture: Tensor) -> Tensor:
        """A `once` input as the separator takes it. A tensor of another shape than the embedding's is a waveform."""
        shape = self._embedding_shapes[name]
        embedding = given if given.shape[1:] == shape else self.embed(name, given)
        if embedding.shape[0] not in (1, mixture.shape[0]):
            raise InputError(f"the input {name} has {len(embedding)} items, and the mixture has {len(mixture)}")
        return embedding.expand(mixture.shape[0], *shape)

    def decode(
        self, separation: Separation, mixture: Tensor, lengths: Tensor | None, state: State | None = None
    ) -> Tensor:
        """Run the decoder, and apply mixture consistency if the model has it.

        Args:
            separation: The result of `analyse`.
            mixture: The waveforms that it came from, `(B, [C,] N)`.
            lengths: Each item's number of samples, `(B,)`, or `None`.
            state: `None` for whole signals, or the stream's state.

        Returns:
            The estimates' waveforms, `(B, S, [C,] N)`, before their level is restored.
        """
        waveforms = self._synthesise(separation.estimates, mixture, lengths, state)
        if not self.mixture_consistency:
            return waveforms
        whole = self._like_estimates(mixture, lengths)
        if state is not None:
            whole = delay(whole, self.delay, state, -1)
        residual = whole - waveforms.sum(1, keepdim=True)
        return waveforms + residual / self.num_sources

    def _synthesise(self, frames: Tensor, mixture: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """Decode frames from `analyse` into waveforms of the mixture's length, with zeros as their padding."""
        frame_lengths = self.space.framing.frame_lengths(lengths)
        with torch.autocast(mixture.device.type, enabled=False):
            waveforms = self._look_ahead.decode(self.decoder, frames, frame_lengths, state)
        if state is None:
            waveforms = F.pad(waveforms, (0, mixture.shape[-1] - waveforms.shape[-1]))
        return zero_padding(waveforms, lengths, -1)

    def _reference_channel(self, mixture: Tensor) -> Tensor:
        return mixture if mixture.ndim == 2 else pick_channel(mixture, self.ref_channel)

    def _like_estimates(self, mixture: Tensor, lengths: Tensor | None) -> Tensor:
        """The mixture as one source, `(B, 1, [C,] N)`: its channels if the estimates match them, else its reference."""
        out_channels = self.traits.out_channels
        mixture = zero_padding(mixture, lengths, -1)
        if out_channels is None:
            return self._reference_channel(mixture)[:, None]
        if self.multichannel and mixture.shape[1:-1] == (out_channels,):
            return mixture[:, None]
        return self._reference_channel(mixture)[:, None, None]
