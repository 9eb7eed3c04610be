"""Building blocks that handle padded batches, streams and export with one `forward`.

Time is axis 1 and features come last: `(B, T, ..., C)`. Here C counts features, not microphones.

Most layers are called as `layer(x, lengths, state)`. `lengths` holds each item's number of steps, `(B,)`, or is `None`
when no item is padded. `state` is `None` for a whole signal, or a `State` for the next block of a stream.
"""

from enhkit.installation import saying_what_to_install

with saying_what_to_install():
    from enhkit.layers.arguments import require_complex, require_positive
    from enhkit.layers.attention import RelativeAttention, SelfAttention, attend
    from enhkit.layers.bands import BandBlock, BinFeatures, band_index, group_indices, row_norm
    from enhkit.layers.batching import is_batch_first, join_states, split_state
    from enhkit.layers.blocks import Bottleneck, ProjectedRnn
    from enhkit.layers.channels import pick_channel
    from enhkit.layers.conv import TimeConv
    from enhkit.layers.dual_path import in_chunks
    from enhkit.layers.fast import Pointwise, Prelu
    from enhkit.layers.grid import GridConv, across, pad_time, within
    from enhkit.layers.level import Level
    from enhkit.layers.masks import Activation, MaskHead
    from enhkit.layers.norms import GlobalNorm, RunningMean, RunningNorm, layer_norm
    from enhkit.layers.padding import masked_mean, valid_mask, zero_padding
    from enhkit.layers.porting import carry, streaming_conv, streaming_rnn
    from enhkit.layers.rnn import RNN
    from enhkit.layers.state import State, delay, fold_state, with_history
    from enhkit.layers.transformer import TransformerLayer, feed_forward

__all__ = [
    "Activation",
    "BandBlock",
    "BinFeatures",
    "Bottleneck",
    "GlobalNorm",
    "GridConv",
    "Level",
    "MaskHead",
    "Pointwise",
    "Prelu",
    "ProjectedRnn",
    "RNN",
    "RelativeAttention",
    "RunningMean",
    "RunningNorm",
    "SelfAttention",
    "State",
    "TimeConv",
    "TransformerLayer",
    "across",
    "attend",
    "band_index",
    "group_indices",
    "carry",
    "delay",
    "feed_forward",
    "fold_state",
    "in_chunks",
    "is_batch_first",
    "join_states",
    "layer_norm",
    "masked_mean",
    "pad_time",
    "pick_channel",
    "require_complex",
    "require_positive",
    "row_norm",
    "split_state",
    "streaming_conv",
    "streaming_rnn",
    "valid_mask",
    "with_history",
    "within",
    "zero_padding",
]
