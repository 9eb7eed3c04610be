"""Processes that run functions for this one, so that a crash in a metric's C code ends nothing else.

They are not `multiprocessing`'s: its pools break as a whole when one process dies, outlive a parent that is killed,
and import the caller's script again.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, TypeVar

from enhkit.errors import EnhkitError

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Ctrl-C reaches the whole process group, and is the parent's to handle. The arguments are the parent's `sys.path`.
_PROGRAM = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[1:]
from {__name__} import serve
serve()
"""


class WorkerDied(Exception):
    """The process ended during a call. The message says how."""


class Worker:
    """One process, which is started when it is needed, and again after a crash."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._lock = threading.Lock()
        #: What the calls have warned about, for the main thread to repeat.
        self.warned: queue.SimpleQueue[tuple[str, type[Warning]]] = queue.SimpleQueue()

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Give `function(*arguments)` or raise its error; or raise `WorkerDied`."""
        if self._process is None:
            self._start()
        return self._exchange(function, arguments)

    def close(self) -> None:
        """End the process, even during another thread's call."""
        with self._lock:
            self._closed = True
            if self._process is not None:
                self._process.kill()

    def reap(self) -> int:
        """Wait for the process to end, and give its exit status."""
        with self._lock:
            process = self._process
            self._process = None
        if process is None:
            return 0
        with suppress(BrokenPipeError), process:  # This closes its pipes.
            pass
        return process.wait()

    def _start(self) -> None:
        with self._lock:
            if self._closed:
                raise EnhkitError("scoring was stopped")
            command = [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment
            )
        try:
            self._exchange(os.getpid, ())
        except WorkerDied as death:
            raise EnhkitError(f"a scoring process could not start: {death}") from None

    def _exchange(self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        assert self._process and self._process.stdin and self._process.stdout
        try:
            _send((function, arguments), self._process.stdin)
            result, error, warned = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.reap()
            raise WorkerDied(signal.strsignal(-status) if status < 0 else f"exit status {status}") from None
        for warning in warned:
            self.warned.put(warning)
        if error is not None:
            raise error
        return result


def map_with_workers(
    work: Callable[[Worker, Item], Result], items: Sequence[Item], count: int
) -> Generator[Result, None, None]:
    """`work(worker, item)` for each item, in order, with `count` workers. Closing the iterator ends them at once."""
    threads = {"OMP_NUM_THREADS": "1"} if count > 1 else {}  # Several workers fill the cores between them.
    workers = [Worker(threads | dict(os.environ)) for _ in range(count)]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(item: Item) -> Result:
        worker = idle.get()
        try:
            return work(worker, item)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(count)
    try:
        for result in pool.map(run, items):
            for worker in workers:
                while not worker.warned.empty():
                    warnings.warn(*worker.warned.get(), stacklevel=2)
            yield result
    finally:
        for worker in workers:
            worker.close()
        pool.shutdown(cancel_futures=True)
        for worker in workers:
            worker.reap()


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """The main loop of a worker process: answer the calls that arrive on stdin, and exit when it closes."""
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a metric prints must not get among the answers.
    sys.stdout = sys.stderr
    calls: queue.SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...]]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(requests))
        finally:  # The pipe closes however the parent ends.
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, arguments = calls.get()
        result = None
        error = None
        with warnings.catch_warnings(record=True) as caught:
            try:
                result = function(*arguments)
            except Exception as raised:
                error = raised
        _send((result, error, [(str(each.message), each.category) for each in caught]), answers)
