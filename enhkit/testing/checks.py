"""What the framework relies on in a separator. Each check gets its own copy of the model, in evaluation mode."""

from collections.abc import Callable
from dataclasses import dataclass

from enhkit.interfaces import Runnable
from enhkit.testing import declared, streams, whole
from enhkit.testing.future import future

_BASIC_CHECKS = ("shapes", "repeatable", "finite")


@dataclass(frozen=True)
class Check:
    """One rule.

    Args:
        run: Tests the rule, and raises `Fault` or `Skip`.
        promise: The rule, in one line.
        remedy: What to do about a failure.
        needs: It is skipped when one of these checks failed.
        causal_only: It is reported as skipped for a model that does not stream.
        applies: Whether the model declares what this check is about. If not, the check is left out.
    """

    run: Callable[[Runnable], None]
    promise: str
    remedy: str
    needs: tuple[str, ...] = _BASIC_CHECKS
    causal_only: bool = False
    applies: Callable[[Runnable], bool] = lambda model: True


CHECKS = {
    "shapes": Check(
        whole.shapes,
        "estimates and extras have the declared shapes",
        "Frames are (batch, time, space.size). Return masks, or Separation(estimates), as "
        "(batch, num_sources, time, space.size); self.mask_head(size) makes such a last layer. Frames of an STFT are "
        "complex: take enhkit.dsp.magnitude(frames) before a real layer. If the network is made for one size of "
        "frame, set the encoder to match, as in encoder.window=320 encoder.hop=160.",
        needs=(),
    ),
    "repeatable": Check(
        whole.repeatable,
        "the same input gives the same output",
        "Use nn.Dropout, or draw random numbers only if self.training; a sampler subclasses enhkit.Sampler and takes "
        "them from self.noise. Keep nothing on the module between calls: a stream's memory goes in `state`.",
        needs=("shapes",),
    ),
    "finite": Check(
        whole.finite,
        "silence and very short input stay finite",
        "Add a small constant before a log, a root or a division. Pad the input of a convolution over time, as "
        "enhkit.layers.TimeConv does, so that one frame is enough.",
        needs=("shapes", "repeatable"),
    ),
    "padding": Check(
        whole.padding,
        "padding changes nothing",
        "Pass `lengths` to every layer that looks along time. enhkit.layers has RNN, TimeConv, GlobalNorm and "
        "SelfAttention that take it, and masked_mean and zero_padding for your own. If a network cannot take "
        "`lengths`, call it on one item at a time, cut to its length.",
    ),
    "leak": Check(
        whole.leak,
        "no item of a batch affects another",
        "Take statistics over time or features, never over axis 0. Give torch's RNNs and attention batch_first=True, "
        "and transpose before a reshape that merges axes.",
    ),
    "gradients": Check(
        whole.gradients,
        "every parameter gets a finite gradient",
        "Use or remove each layer, and keep detach(), item(), NumPy and rounding off the path to the output. Roots and "
        "powers have no gradient at zero: use magnitude and compress from enhkit.dsp, or add a small constant.",
    ),
    "storage": Check(
        whole.storage,
        "a saved model loads and gives the same output",
        "Hold tensors as nn.Parameter or with register_buffer, and layers in nn.ModuleList rather than a list. "
        "Constructor arguments must be plain values that YAML can hold.",
    ),
    "inputs": Check(
        declared.inputs,
        "each input counts, and embeddings depend on their own recording alone",
        "Use each declared input, or remove it from `inputs`. In `embed`, reduce over time with "
        "enhkit.layers.masked_mean and `lengths`, and add a small constant before a log or a division.",
        applies=lambda model: bool(model.traits.inputs),
    ),
    "look_ahead": Check(
        declared.look_ahead,
        "the estimates keep the mixture's timing",
        "The output at frame t is about frame t - look_ahead. Apply masks to self.delayed(frames, state), "
        "as MaskSeparator does.",
        applies=lambda model: declared.look_ahead_of(model) > 0,
    ),
    "channels": Check(
        declared.channels,
        "each output channel is its own",
        "Set multichannel = True to get all channels of the mixture, and apply the masks to each. If one channel is "
        "all that it gives, remove gives_channels.",
        applies=lambda model: (model.traits.out_channels or 1) > 1,
    ),
    "seed": Check(
        declared.seed,
        "the seed chooses the sample",
        "Subclass enhkit.Sampler, pass `seed` to its constructor, and take all random numbers from self.noise.",
        applies=lambda model: model.traits.stochastic,
    ),
    "future": Check(
        future,
        "no output depends on later input",
        "Use the causal layers of enhkit.layers: RNN in one direction, TimeConv, RunningNorm, RunningMean, and "
        "SelfAttention with a window. To see some frames ahead, keep those layers and set look_ahead. "
        "If the separator needs all of the future, set causal = False.",
        causal_only=True,
    ),
    "chunked": Check(
        streams.chunked,
        "streamed blocks equal the whole",
        "Pass `state` to every layer that looks along time, as in self.rnn(x, lengths, state). Torch's own RNNs and "
        "convolutions forget between blocks: use those of enhkit.layers, or with_history(x, count, state). To keep "
        "torch's layers, mark each with streaming_rnn or streaming_conv, and call the network in "
        "`with carry(state, batch):`.",
        causal_only=True,
    ),
    "batch_first": Check(
        streams.batch_first,
        "streams that began at different times can share a call",
        "Give every state tensor the batch as its axis 0, counters and positions too. For a layer that runs on "
        "batch * K rows, pass enhkit.layers.fold_state(state, batch).",
        needs=(*_BASIC_CHECKS, "leak", "chunked"),
        applies=lambda model: model.traits.causal,
    ),
    "onnx": Check(
        streams.onnx,
        "the ONNX graph agrees with torch",
        "Do not branch on a tensor's values or leave torch (item(), NumPy): use torch.where. Use torch.view_as_real "
        "or the functions of enhkit.dsp on complex tensors, and replace any operator that ONNX lacks.",
        needs=(*_BASIC_CHECKS, "future", "chunked"),
        causal_only=True,
    ),
}
