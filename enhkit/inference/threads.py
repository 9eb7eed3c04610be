"""Torch's thread count, for commands. It belongs to the whole process, so the library's own calls leave it alone."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from enhkit.inference.model import LoadedModel


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Run torch on `count` threads, and then on as many as before."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def live_threads(model: LoadedModel) -> AbstractContextManager[None]:
    """Run a model's single hops on one thread, unless the user has set `OMP_NUM_THREADS`.

    Torch's threads wait for each other after each small operation. If another program has one of their cores, a hop
    can take a hundred times as long as on one thread.
    """
    if model.backend != "torch" or "OMP_NUM_THREADS" in os.environ:
        return nullcontext()
    return torch_threads(1)
