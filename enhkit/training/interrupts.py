"""Ctrl-C and SIGTERM, put off until the step under way is saved. Both reach a run's data workers too."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

WORKER_GRACE_SECONDS = 30


@contextmanager
def deferred(noted: Event) -> Iterator[None]:
    """Set `noted` on either signal. A second Ctrl-C acts at once."""
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def note(number: int, frame: object) -> None:
        noted.set()
        signal.signal(signal.SIGINT, before[signal.SIGINT])

    for number in before:
        signal.signal(number, note)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def outlast_signals() -> None:
    """Keep a data worker alive while its parent saves: a worker's death would end the parent first."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, frame: signal.alarm(WORKER_GRACE_SECONDS))
