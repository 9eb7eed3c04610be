"""Dual-path processing: a long sequence as a grid of overlapping chunks, for `within` and `across` to run on."""

from collections.abc import Callable

from torch import Tensor

from enhkit.dsp import framing  # The module, not its names: it imports this package, and may be half loaded.


def in_chunks(run: Callable[[Tensor, Tensor | None], Tensor], x: Tensor, chunk: int, lengths: Tensor | None) -> Tensor:
    """Cut a sequence into chunks that overlap by half, transform them, and overlap-add the result. It is not causal.

    Args:
        run: Takes the chunks, `(B, count, chunk, C)`, and each item's number of chunks, and keeps that shape.
        x: The sequence, `(B, T, C)`.
        chunk: The steps in a chunk, an even number.
        lengths: Each item's steps, `(B,)`, or `None` if nothing is padded.

    Returns:
        `(B, T, C)`. Each step is the sum of its two chunks' results.

    Examples:
        >>> import torch
        >>> in_chunks(lambda chunks, counts: chunks, torch.ones(1, 5, 1), chunk=4, lengths=None).flatten()
        tensor([2., 2., 2., 2., 2.])
    """
    _, steps, size = x.shape
    chunking = framing.Framing(chunk * size, chunk * size // 2)  # Of each item's steps laid end to end.
    num_values = None if lengths is None else lengths * size
    counts = chunking.frame_lengths(num_values)
    chunks = chunking.split(x.flatten(1), num_values).unflatten(2, (-1, size)).contiguous()
    joined = chunking.join(run(chunks, counts).flatten(2), counts)
    return joined[:, : steps * size].reshape(x.shape)
