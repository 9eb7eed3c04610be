"""Running a trained `voice-net` on onnxruntime. No torch here."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from enhkit import ConfigError, InputError
from enhkit.audio import check_finite, check_limits, resample, to_float
from enhkit.inference import OnnxSession, downmix_blocks, in_chunks, to_array

RATE = 16000
#: Samples in a step, which is two of the network's frames.
STEP = 1280
STEP_SECONDS = STEP / RATE
GRAPH = "frames.onnx"
BUNDLED = Path(__file__).parent / "bundled" / "voices"
#: `embed` takes this many steps at a time, with context that covers the network's receptive field.
CHUNK_STEPS = 250
CONTEXT_STEPS = 28
#: With less speech than this, a voice is a guess.
MIN_SECONDS = 1.0


@dataclass(frozen=True)
class Steps:
    """The network's results for each step: voice `vectors` `(T, size)`, and two probabilities, `(T,)`."""

    vectors: np.ndarray
    speech: np.ndarray
    overlap: np.ndarray


class VoiceEncoder:
    """Turns speech into a vector of unit length. The product of two is near 1 for one person, and near 0 for two.

    Args:
        folder: A `voice-net` with its graph, as `egs/voices/bundle.py` stores it. By default the bundled `voices`.
        threads: For one call.
    """

    def __init__(self, folder: str | Path | None = None, threads: int = 1) -> None:
        self.folder = Path(folder or BUNDLED)
        graph = self.folder / GRAPH
        if not graph.is_file():
            raise ConfigError(f"{self.folder} has no {GRAPH}: store the voice model with egs/voices/bundle.py")
        self._session = OnnxSession(graph, threads, plans_memory=False)

    def steps(self, samples: np.ndarray) -> Steps:
        """Run the network, and give its outputs for each step of 80 ms.

        Args:
            samples: Float32 audio at 16 kHz, `(n,)`. A last step that is not whole is filled with zeros.

        Returns:
            Each step's voice `vectors`, `(T, size)`, and its probabilities of `speech` and of `overlap`, `(T,)`.
        """
        padded = whole_steps(samples)
        vectors, logits = self._session.run(["vectors", "counts"], {"audio": padded.reshape(1, -1)})
        vectors = vectors.reshape(len(padded), 2, -1).mean(1)
        logits = logits.reshape(len(padded), 2, -1).mean(1)
        probabilities = (1 + np.tanh(logits / 2)) / 2  # The logistic function, in a form that cannot overflow.
        silent = padded.var(1) == 0
        speech, overlap = np.where(silent, 0, probabilities.T)
        return Steps(vectors, speech, overlap)

    def embed(self, audio: np.ndarray, rate: int, name: str = "the audio") -> np.ndarray:
        """Compute the embedding of one person's voice.

        Args:
            audio: That person speaking alone, `(samples,)` or `(samples, channels)`.
            rate: Its sample rate in Hz.
            name: What an error message calls the audio.

        Returns:
            A vector of unit length, `(size,)`.

        Raises:
            InputError: The audio holds under a second of speech.
        """
        array = to_array(audio, name)
        check_limits(rate, 1, name)
        check_finite(array, rate, name)
        total = np.zeros((), np.float32)
        seconds = 0.0
        mono = np.concatenate([np.zeros(0, np.float32), *downmix_blocks([to_float(array)], rate)])
        context = CONTEXT_STEPS * STEP
        for chunk in in_chunks([resample(mono, rate, RATE)], CHUNK_STEPS * STEP, context, context):
            steps = self.steps(chunk.samples)
            own = own_steps(chunk.own)
            total = total + steps.speech[own] @ steps.vectors[own]
            seconds += np.count_nonzero(steps.speech[own] > 0.5) * STEP_SECONDS
        if seconds < MIN_SECONDS:
            raise InputError(
                f"{name} holds {seconds:.1f} s of speech, and it takes at least {MIN_SECONDS:g} s to know a voice; "
                "give about 8 s of that person alone"
            )
        return unit(total)


def whole_steps(samples: np.ndarray) -> np.ndarray:
    """`(..., n)` to `(..., T, STEP)`, with zeros to fill the last step."""
    padded = np.pad(samples, [(0, 0)] * (samples.ndim - 1) + [(0, -samples.shape[-1] % STEP)])
    return padded.reshape(*samples.shape[:-1], -1, STEP)


def own_steps(own: slice) -> slice:
    """The steps of a chunk's own samples, which start at a whole step."""
    return slice(own.start // STEP, -(-own.stop // STEP))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors along the last axis, at unit length. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
