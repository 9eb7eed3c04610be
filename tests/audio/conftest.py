import json
import shlex
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from enhkit.audio import AudioReader, AudioWriter, resample


class Studio:
    """Makes files with the real ffmpeg in the working directory, and judges them with it and with ffprobe.

    `a.wav` is three seconds of noise below 2 kHz, whose every stretch can be found again. In a command, PICTURE is
    a small picture of that length.
    """

    rate = 48000
    sound = resample(np.random.default_rng(0).normal(0, 0.1, 12000).astype(np.float32), 4000, rate)

    def ffmpeg(self, line):
        line = line.replace("PICTURE", "-f lavfi -i testsrc=s=32x32:r=25:d=3,format=yuv420p")
        done = subprocess.run(["ffmpeg", "-v", "error", "-y", *shlex.split(line)], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def probe(self, name, shown="-show_streams -show_format -show_chapters"):
        command = ["ffprobe", "-v", "error", "-of", "json", *shown.split(), name]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def decode(self, name, channels=1, options=""):
        return np.frombuffer(self.ffmpeg(f"-i {name} {options} -ar 48000 -f f32le -"), "f4").reshape(-1, channels)

    def played(self, name, track=0):
        """The first channel of a track, with silence wherever its time stamps leave room, from time stamp 0."""
        filters = "aresample=48000:async=1:min_hard_comp=0.005:first_pts=0,pan=mono|c0=c0"
        return self.decode(name, 1, f"-copyts -map 0:a:{track} -af {filters}")[:, 0]

    def time_of(self, seconds, samples):
        """When the stretch of `a.wav` that begins at `seconds` begins in `samples`."""
        stretch = self.sound[round(seconds * self.rate) :][: self.rate // 5]
        size = 1 << len(samples).bit_length()
        likeness = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(stretch, size).conj())
        assert likeness.max() > 0.7 * np.sum(stretch**2), "the stretch is not there"
        return likeness.argmax() / self.rate

    def copy(self, source, target, track=None, **options):
        """Pass a file through the reader and the writer, as the commands do."""
        with (
            AudioReader(source, track=track) as reader,
            AudioWriter(target, reader.rate, reader.channels, like=reader.info, **options) as writer,
        ):
            for block in reader.blocks():
                writer.write(block)
        return target


@pytest.fixture
def studio(tmp_path, monkeypatch):
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        pytest.skip("ffmpeg is not installed")
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", Studio.sound, Studio.rate)
    return Studio()
