"""Layers that work on whole signals and on streams. Time is axis 1 and features come last: `(B, T, ..., C)`."""

from enhkit.layers.attention import SelfAttention, attend
from enhkit.layers.conv import TimeConv
from enhkit.layers.masks import Activation, MaskHead
from enhkit.layers.norms import GlobalNorm, RunningMean, RunningNorm
from enhkit.layers.padding import masked_mean, valid_mask, zero_padding
from enhkit.layers.rnn import RNN
from enhkit.layers.state import State, with_history

__all__ = [
    "RNN",
    "Activation",
    "GlobalNorm",
    "MaskHead",
    "RunningMean",
    "RunningNorm",
    "SelfAttention",
    "State",
    "TimeConv",
    "attend",
    "masked_mean",
    "valid_mask",
    "with_history",
    "zero_padding",
]
