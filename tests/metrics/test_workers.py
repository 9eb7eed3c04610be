"""Scoring in real processes: crashes, kills and memory."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

PAIR = ("--ref", "clean", "--est", "enhanced")
COMMAND = [sys.executable, "-P", "-m", "enhkit", "score"]


def test_workers_give_the_same_scores_and_pass_warnings_on(score, folders):
    Path("enhanced/a.wav").write_bytes(Path("enhanced/a.wav").read_bytes()[:-400])
    one, two = (score(*PAIR, "--jobs", jobs) for jobs in (1, 2))
    assert one == two and "warning: enhanced/a.wav" in one[2]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_crash_loses_only_that_score(score, folders, add_metrics, jobs):
    add_metrics(
        """
        import os, signal
        def crash(trial):
            print("chatter")
            if (trial.estimate - trial.reference).std() < 0.12 * trial.reference.std():
                os.kill(os.getpid(), signal.SIGKILL)
            return 1
        fragile = Metric(crash)
        """,
        "fragile",
    )
    status, result, error = score(*PAIR, "--jobs", jobs, metrics="si_snr,fragile,sdr")
    assert status == 0 and result["count"] == {"si_snr": 3, "fragile": 2, "sdr": 3}
    assert "c: no fragile: the metric crashed" in error


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL", "SIGINT"])
def test_workers_end_with_the_command(folders, add_metrics, name):
    add_metrics("import os, time\nslow = Metric(lambda trial: os.write(2, b'busy\\n') and time.sleep(600))", "slow")
    arguments = [*COMMAND, *PAIR, "--metrics", "slow", "--jobs", "2"]
    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, bufsize=0, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        assert [process.stderr.readline() for _ in range(2)] == [b"busy\n"] * 2
        process.send_signal(getattr(signal, name))
        _, rest = process.communicate(timeout=60)  # The pipe stays open for as long as a worker lives.
    assert process.returncode and b"Traceback" not in rest


def test_a_script_needs_no_main_guard(folders):
    Path("script.py").write_text(
        "from pathlib import Path\nfrom enhkit.metrics import pair_recordings, score_recordings\n"
        "recordings = pair_recordings([Path('enhanced')], [Path('clean')])\n"
        "print(round(score_recordings(recordings, ['si_snr'], workers=2).mean('enhanced', 'si_snr').value))"
    )
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout == "15\n"


def test_a_terminal_that_lacks_the_letters_loses_nothing(folders):
    Path("enhanced").rename("出力")
    arguments = [*COMMAND, "--ref", "clean", "--est", "出力", "--metrics", "si_snr", "--json", "scores.json"]
    subprocess.run(arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert json.loads(Path("scores.json").read_text())["name"] == "出力"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_does_not_grow_with_length(write, speech, add_noise, add_metrics):
    add_metrics(
        "import re\npeak = Metric(lambda _: int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]))",
        "peak",
    )
    peaks = []
    for count in (200, 600):  # 5 and 15 minutes.
        soundfile.write("clean.wav", np.tile(speech[0], count), 16000)
        soundfile.write("enhanced.wav", np.tile(add_noise(speech[0], 10), count), 16000)
        options = ["--ref", "clean.wav", "--est", "enhanced.wav", "--metrics", "si_snr,sdr,peak", "--json", "s.json"]
        subprocess.run([*COMMAND, *options], check=True)
        means = json.loads(Path("s.json").read_text())["mean"]
        assert means["si_snr"] == pytest.approx(10, abs=0.1)
        peaks.append(means["peak"] / 1024)
    assert peaks[1] < peaks[0] + 25  # In MB. The two longer waveforms alone hold 77 more.
