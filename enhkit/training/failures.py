"""Failures of a run that have a known cause, as messages."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from enhkit.errors import ConfigError, EnhkitError
from enhkit.interfaces import Batch

_LESS_AT_A_TIME = (
    "Lower data.batch_size or data.valid_batch_size, or raise trainer.accumulate, which takes the same batch in parts"
)


def _cause(error: Exception) -> str | None:
    """Torch raises Python's own exceptions for most of these, so only their text tells them apart."""
    text = str(error)
    if isinstance(error, torch.OutOfMemoryError):
        return f"the device is out of memory. {_LESS_AT_A_TIME}, or set trainer.precision=bf16"
    if isinstance(error, MemoryError) or "can't allocate memory" in text or "not enough memory" in text:
        return f"the machine is out of memory. {_LESS_AT_A_TIME}"
    if "DataLoader worker (pid" in text or "unable to allocate shared memory" in text:
        return (
            "a data worker died, most often for lack of memory or of space in /dev/shm: lower data.workers or "
            "data.batch_size, and the same command resumes. "
            'A Python script must call train under `if __name__ == "__main__":`'
        )
    if isinstance(error, TypeError | NotImplementedError) and "MPS" in text:
        return f"this model needs something that Apple's MPS lacks, so set trainer.device=cpu ({text.splitlines()[0]})"
    return None


@contextmanager
def explained() -> Iterator[None]:
    """Report a lack of memory, the death of a data worker or a limit of the device, with what to do about it."""
    try:
        yield
    except (RuntimeError, MemoryError, TypeError) as error:
        if cause := _cause(error):
            raise EnhkitError(cause) from error
        raise


@contextmanager
def trying(what: str) -> Iterator[None]:
    """Report a failure on the first batches as a mismatch between model and data, which it nearly always is."""
    try:
        with explained():
            yield
    except EnhkitError:
        raise
    except (RuntimeError, ValueError, LookupError) as error:
        raise ConfigError(
            f"the model cannot run on {what}: {type(error).__name__}: {error} (ENHKIT_TRACEBACK=1 shows where)"
        ) from error


def check_batch_fits(sample: Batch, num_items: int, copies: float) -> None:
    """Refuse at once a batch of `num_items` like those of `sample`, if its `copies` alone outgrow the memory."""
    if not hasattr(os, "sysconf"):
        return
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    needed = copies * num_items * size_in_bytes([sample]) / max(1, len(sample.ids))
    if needed > memory:
        raise ConfigError(
            f"data.batch_size counts items, and loading batches of {num_items:,} takes {needed / 1e9:,.0f} GB "
            f"where the machine has {memory / 1e9:,.0f} GB: lower it"
        )


def size_in_bytes(batches: Sequence[Batch]) -> int:
    return sum(batch[name].nbytes for batch in batches for name in batch)
