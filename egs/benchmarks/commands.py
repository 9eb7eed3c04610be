"""Time every command and the main library calls on a small and a large input, and print Markdown tables.

Each case runs in a fresh process on one thread. See README.md.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from denoisers import HERE, RATE, noisy_speech, time_command, write_recording

from enhkit.audio import resample, write_audio

AUDIO = HERE.parent / "quickstart/audio"
SMALL_SECONDS = 3
FULL_RATE = 48000
MICROPHONES = 32
#: The inputs of the slowest cases, marked ¼, last this share of the others'.
SHORTER = 0.25
SENTENCE = "The birch canoe slid on the smooth planks. "
SENTENCE_SECONDS = 3
STEPS_PER_SECOND = 0.5  # Of training, for each second that the inputs last.

#: Each is run in the folder that `write_inputs` fills.
COMMANDS = {
    "`enhance`, 16 kHz": "enhance mono.wav -o out/a.wav",
    "`enhance`, 48 kHz stereo": "enhance stereo.wav -o out/a.wav",
    "`enhance -m denoise`, 16 kHz": "enhance mono.wav -o out/a.wav -m denoise",
    "`enhance -m denoise --loudness -16`, a video": "enhance film.mp4 -o out/a.mp4 -m denoise --loudness -16",
    "`enhance --beamform`, 32 channels at 48 kHz, ¼": "enhance array.wav -o out/a.wav --beamform",
    "`stream`, 48 kHz, from a file": "stream --rate 48000 < mono.raw > out/a.raw",
    "`dereverb`, 48 kHz stereo": "dereverb stereo.wav -o out/a.wav",
    "`separate`, ¼": "separate short.wav -o out",
    "`extract`, ¼": "extract short.wav -o out/a.wav --voice {audio}/speech/dev/june/vm-review.flac",
    "`deepxi`": "deepxi mono.wav -o out",
    "`ppg`": "ppg mono.wav -o out",
    "`resynth`, ¼": "resynth short.wav -o out/a.wav",
    "`tts`, ¼": "tts - -o out/a.wav < text.txt",
    "`mix`, clips of 3 s": "mix --speech {audio}/speech/dev --noise {audio}/noise/dev "
    "--seconds 3 --count {clips} -o out",
    "`score`, ¼": "score --ref short.wav --est short.wav",
    "`train`, the quickstart, a step for each 2 s": "train {audio}/../conf/denoise.yaml -o out "
    "trainer.max_steps={steps} data.train.speech={audio}/speech/train data.train.noise={audio}/noise/train "
    "data.valid.speech={audio}/speech/dev data.valid.noise={audio}/noise/dev",
}
#: These take no audio.
FIXED_COMMANDS = {
    "`list`": "list",
    "`new`": "new my-net",
    "`info denoise`": "info denoise",
    "`check band-gru`": "check band-gru",
    "`export denoise --rate 48000`": "export denoise out/a.onnx --rate 48000",
}
#: `x` is audio at 16 kHz, and `frames` are its pieces of 10 ms.
CALLS = {
    "`enhance`": "model.enhance(x, 16000)",
    "`enhance_many`, clips of 1 s": "model.enhance_many(x.reshape(-1, 16000), 16000)",
    "`stream.process`, 10 ms at a time": "stream = model.stream(16000); [stream.process(frame) for frame in frames]",
    "`streams.push`, shared among 20 streams": "group = model.streams(16000); "
    "[group.push(dict(enumerate(blocks))) for blocks in frames.reshape(20, -1, 160).swapaxes(0, 1)]",
    "`audio.resample` to 48 kHz": "enhkit.audio.resample(x, 16000, 48000)",
}
CALL_SETUP = (
    "import enhkit, enhkit.audio; model = enhkit.load('denoise'); "
    "x = enhkit.audio.read_audio('mono.wav')[0][:, 0]; frames = x.reshape(-1, 160); "
)


def write_inputs(folder: Path, seconds: int) -> None:
    audio = noisy_speech()
    short = max(round(SHORTER * seconds), SMALL_SECONDS)
    write_recording(folder / "mono.wav", audio, seconds, RATE)
    write_recording(folder / "short.wav", audio, short, RATE)
    full = np.resize(resample(audio, RATE, FULL_RATE), seconds * FULL_RATE)
    (folder / "mono.raw").write_bytes((full * 32767).astype("<i2").tobytes())
    for name, channels, length in ("stereo", 2, seconds), ("array", MICROPHONES, short):
        samples = np.stack([np.roll(full[: length * FULL_RATE], channel) for channel in range(channels)], 1)
        samples += 0.003 * np.random.default_rng(0).standard_normal(samples.shape, np.float32)
        write_audio(folder / f"{name}.wav", samples, FULL_RATE)
    (folder / "text.txt").write_text(SENTENCE * (short // SENTENCE_SECONDS))
    film = f"ffmpeg -v error -f lavfi -i testsrc=s=64x64:r=5:d={seconds} -i stereo.wav -c:v mpeg4 film.mp4"
    subprocess.run(film.split(), cwd=folder, check=True)


def measure(line: str, folder: Path) -> str:
    """The table's cells for one shell command."""
    script = f"cd {shlex.quote(str(folder))} && rm -rf out my-net && mkdir out && exec {line}"
    _, cpu, peak = time_command(["sh", "-c", script])
    return f"{cpu:.2f} | {peak:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run only the cases whose names hold one of these words")
    parser.add_argument("--seconds", type=int, default=120, help="of the large input")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    python = shlex.quote(sys.executable)
    sized = {name: f"{python} -m enhkit {line}" for name, line in COMMANDS.items()}
    sized |= {f"Python: {name}": f"{python} -c {shlex.quote(CALL_SETUP + code)}" for name, code in CALLS.items()}
    fixed = {name: f"{python} -m enhkit {line}" for name, line in FIXED_COMMANDS.items()}

    print(f"| | {SMALL_SECONDS} s: CPU seconds | Peak MB | {arguments.seconds} s: CPU seconds | Peak MB |")
    print("|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        folders = {Path(small): SMALL_SECONDS, Path(large): arguments.seconds}
        for folder, seconds in folders.items():
            write_inputs(folder, seconds)
        for name, line in (sized | fixed).items():
            if arguments.only and not any(word in name for word in arguments.only):
                continue
            if name in sized:
                cells = [measure(fill(line, seconds), folder) for folder, seconds in folders.items()]
            else:
                cells = [measure(line, Path(small)), "|"]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


def fill(line: str, seconds: int) -> str:
    return line.format(audio=shlex.quote(str(AUDIO)), clips=seconds // 3, steps=round(STEPS_PER_SECOND * seconds))


if __name__ == "__main__":
    main()
