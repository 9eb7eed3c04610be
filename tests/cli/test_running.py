"""`run_jobs`, as a plugin's command uses it."""

import signal
import time

import pytest

from enhkit.cli import plan_jobs, run_jobs
from enhkit.files import atomic_path


def test_ctrl_c_stops_the_jobs_when_it_does_not_wake_the_main_thread(tmp_path, record, names):
    """A signal may land on any thread, and Python acts on it only in the main one."""
    for name in "ab":
        record(tmp_path / f"in/{name}.wav")

    def work(job, reader):
        with atomic_path(job.output):
            if job.source.stem == "b":
                time.sleep(0.2)  # By now the main thread waits.
                signal.raise_signal(signal.SIGINT)
            for _ in range(200):
                time.sleep(0.05)
                reader.on_block(0)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # It is ignored in a background job.
    try:
        with pytest.raises(KeyboardInterrupt):
            run_jobs(plan_jobs([tmp_path / "in"], tmp_path / "out", [".txt"]), work, workers=2)
    finally:
        signal.signal(signal.SIGINT, before)
    assert not names(tmp_path / "out")
