"""Augmentations that widen what counts as a voice. The references keep them."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from enhkit.data import effects
from enhkit.data.augment import Augmentation
from enhkit.data.limits import Range, check_range, check_share, log_uniform
from enhkit.data.synthetic import wander
from enhkit.data.talkers import Ingredients

if TYPE_CHECKING:
    from enhkit.data.mixing import Mixing

#: A level changes at the quietest of the frames of this length near the place that was drawn.
STEP_FRAME_SECONDS = 0.02
STEP_SEARCH_FRAMES = 12
#: The share of steps after which the first level returns.
RETURN_SHARE = 0.3

VOWEL_SECONDS = 0.032
#: Vowels are taken from this share of the frames, the strongest in the band of the first formants.
VOWEL_SHARE = 0.15
VOWEL_BAND_HZ = (250, 2500)
#: Each formant is widened by this much, or a high voice's few harmonics would swing wildly in level.
FORMANT_WIDENING_HZ = (40.0, 160.0)
NOTE_SECONDS = (0.3, 4.0)
GLIDE_SECONDS = (0.03, 0.3)
VIBRATO_HZ = (4.5, 7.0)
LOWEST_SCREAM_HZ = 300
#: Screams are rough: their level flutters at these rates.
ROUGHNESS_HZ = (30.0, 150.0)


class LevelSteps(Augmentation):
    """The speech steps up or down by an amount drawn from `step_db`, and sometimes back.

    In a share `new_voice` of the steps another speaker takes over, which suits a model that keeps every voice.
    In a share `faint_noise` the noise is lowered by the step too, so that the softer speech has the SNR that was drawn.
    """

    def __init__(
        self, share: float = 1.0, step_db: Range = (6.0, 36.0), new_voice: float = 0.0, faint_noise: float = 0.0
    ) -> None:
        super().__init__(share)
        self.step_db = check_range("step_db", step_db, 0, 80)
        self.new_voice = check_share("new_voice", new_voice)
        self.faint_noise = check_share("faint_noise", faint_noise)

    def ingredients(self, item: Ingredients, mixing: "Mixing", rng: np.random.Generator) -> None:
        speech = item["speech"]
        if not speech.any():
            return
        frame = min(round(STEP_FRAME_SECONDS * mixing.rate), mixing.size)
        inside = _stepped_stretch(speech.sum(0), frame, rng)
        soft = inside if rng.random() < 0.6 else 1 - inside
        step_db = rng.uniform(*self.step_db)
        softer = speech
        if rng.random() < self.new_voice:
            voices = mixing.talking.voices(len(speech), rng, besides=item.voices)
            others = np.stack([mixing.talking.speak(voice, rng, item.files) for voice in voices])
            softer = others * (speech.std(-1, keepdims=True) / (others.std(-1, keepdims=True) + 1e-9))
        louder = speech * (1 - soft)
        item["speech"] = louder + softer * soft * 10 ** (-step_db / 20)
        if "snr_db" in item and rng.random() < self.faint_noise:
            unstepped = louder + softer * soft
            fall_db = 20 * np.log10((unstepped.std() + 1e-9) / (item["speech"].std() + 1e-9))
            item["snr_db"] = item["snr_db"] + step_db - fall_db


def _stepped_stretch(samples: np.ndarray, frame: int, rng: np.random.Generator) -> np.ndarray:
    """1 from a quiet moment to the end or to a later one, and 0 elsewhere, with ramps of one frame."""
    energies = effects.frame_energies(samples, frame)
    count = len(energies)

    def quiet_moment(place: float) -> int:
        reach = min(STEP_SEARCH_FRAMES, count // 10)
        first = max(int(place * count) - reach, 0)
        return (first + int(energies[first : first + 2 * reach + 1].argmin())) * frame

    returns = rng.random() < RETURN_SHARE
    start = quiet_moment(rng.uniform(0.15, 0.4) if returns else rng.uniform(0.25, 0.7))
    stop = quiet_moment(rng.uniform(0.65, 0.85)) if returns else len(samples)
    time = np.arange(len(samples), dtype=np.float32)
    return np.clip(np.minimum(time - start, stop + frame - time) / frame, 0, 1)


class Sustained(Augmentation):
    """Replace some or all of a talker's speech by held vowels of their own, sung with vibrato and glides or screamed.

    The pitch stays within `pitch_hz`, and `screams` is the share of screams.
    """

    def __init__(self, share: float = 1.0, pitch_hz: Range = (100.0, 1050.0), screams: float = 0.3) -> None:
        super().__init__(share)
        self.pitch_hz = check_range("pitch_hz", pitch_hz, 50, 1800)
        self.screams = check_share("screams", screams)

    def speech(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        size = min(int(rng.uniform(0.35, 1.3) * len(samples)), len(samples))
        vowels = _vowel_frames(samples, rate)
        if size < VOWEL_SECONDS * rate or not len(vowels):
            return samples
        scream = rng.random() < self.screams
        low, high = self.pitch_hz
        limits = (min(max(low, LOWEST_SCREAM_HZ), high), high) if scream else (low, high)
        edges = _note_edges(size, rate, rng)
        source = _excitation(_melody(edges, limits, scream, rate, rng), scream, rate, rng)
        voice = _articulate(source, edges, vowels, scream, rate, rng)
        level_db = rng.uniform(0, 12) if scream else rng.uniform(-4, 8)
        voice *= np.float32(samples.std() * 10 ** (level_db / 20))
        start = int(rng.integers(len(samples) - size + 1))
        before, after = samples[:start].copy(), samples[start + size :].copy()
        return np.concatenate([effects.fade(before), voice, effects.fade(after)])


def _vowel_frames(samples: np.ndarray, rate: int) -> np.ndarray:
    """The power spectra, `(frames, bins)`, of the frames most like vowels."""
    frame = round(VOWEL_SECONDS * rate)
    frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
    frames = (frames - frames.mean(1, keepdims=True)) * np.hanning(frame)
    power = np.abs(np.fft.rfft(frames, 2 * frame)) ** 2
    hz = np.fft.rfftfreq(2 * frame, 1 / rate)
    strength = power[:, (hz > VOWEL_BAND_HZ[0]) & (hz < VOWEL_BAND_HZ[1])].sum(1)
    strongest = np.argsort(-strength)[: 1 + int(VOWEL_SHARE * len(frames))]
    return power[strongest[strength[strongest] > 0]]


def _note_edges(size: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """The samples at which notes start, and then `size`."""
    edges = [0]
    while edges[-1] < size - NOTE_SECONDS[0] * rate or len(edges) == 1:
        edges.append(edges[-1] + int(log_uniform(rng, NOTE_SECONDS) * rate))
    return np.array([*edges[:-1], size])


def _melody(edges: np.ndarray, limits: Range, scream: bool, rate: int, rng: np.random.Generator) -> np.ndarray:
    """The pitch in Hz at each sample: notes joined by glides, with vibrato, drift and jitter."""
    size, notes = int(edges[-1]), len(edges) - 1
    seconds = size / rate
    lowest, highest = 12 * np.log2(limits)
    starts = np.clip(rng.uniform(lowest, highest) + rng.integers(-5, 6, notes), lowest, highest)
    slides = rng.uniform(-7, 5, notes) * (rng.random(notes) < (0.8 if scream else 0.2))
    ends = np.clip(starts + slides, lowest, highest)
    glides = np.minimum(rng.uniform(*GLIDE_SECONDS, notes) * rate, np.diff(edges) / 2)
    times = np.stack([edges[:-1] + glides, edges[1:]], 1).ravel()
    time = np.arange(size, dtype=np.float32)
    semitones = np.interp(time, times, np.stack([starts, ends], 1).ravel()).astype(np.float32)
    if not scream and rng.random() < 0.75:
        depth = rng.uniform(0.1, 1.0) * (0.7 + 0.3 * wander(rng, size, 2 + int(seconds * 2)))
        semitones += depth * np.sin(2 * np.pi * rng.uniform(*VIBRATO_HZ) / rate * time)
    unsteadiness = rng.uniform(2, 6) if scream else rng.uniform(0.3, 1.5)
    semitones += 0.15 * unsteadiness * wander(rng, size, 2 + int(seconds * 5))
    semitones += 0.05 * unsteadiness * wander(rng, size, 2 + int(seconds * 120))
    return np.exp2(semitones / 12)


def _excitation(pitch_hz: np.ndarray, scream: bool, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Equal harmonics up to half the rate, summed in closed form, with breath; for a scream, rough as well."""
    size = len(pitch_hz)
    cycles = np.cumsum(pitch_hz / rate, dtype=np.float64)
    phase = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    phase[np.abs(phase) < 1e-4] = 1e-4
    harmonics = np.maximum(rate / 2 / pitch_hz - 1, 1)
    whole = np.floor(harmonics)
    source = np.sin((whole + 0.5) * phase) / (2 * np.sin(phase / 2)) - 0.5
    source += (harmonics - whole) * np.cos((whole + 1) * phase)  # The top harmonic fades in, and so makes no click.
    source /= np.sqrt(harmonics / 2)
    if scream:
        flutter = wander(rng, size, 2 + int(2 * rng.uniform(*ROUGHNESS_HZ) * size / rate))
        subharmonic = np.cos(np.pi * (cycles % 2).astype(np.float32))
        source *= 1 + rng.uniform(0, 0.8) * flutter + rng.uniform(0, 0.7) ** 2 * subharmonic
    breath_db = rng.uniform(-26, -10) if scream else rng.uniform(-40, -18)
    breath = np.diff(rng.standard_normal(size + 1, np.float32))
    return source + 10 ** (breath_db / 20) * breath


def _articulate(
    source: np.ndarray, edges: np.ndarray, vowels: np.ndarray, scream: bool, rate: int, rng: np.random.Generator
) -> np.ndarray:
    """Send each note through the vocal tract of one of `vowels`. Notes cross-fade, and some end in a breath."""
    size = len(source)
    overlap = int(rng.uniform(0.03, 0.1) * rate)
    voice = np.zeros(size, np.float32)
    for start, stop in zip(edges[:-1], edges[1:], strict=True):
        rest = int(rng.uniform(0, 0.3) * (stop - start)) if rng.random() < 0.3 else -overlap
        tract = _vocal_tract(vowels[rng.integers(len(vowels))], rate, rng)
        brightness = rng.uniform(0.4, 0.95) if scream else rng.uniform(-0.9, 0.6)
        note = lfilter([1, -brightness], tract, source[start : stop - rest]).astype(np.float32)
        swell = np.exp(0.5 * wander(rng, len(note), 2 + 2 * len(note) // rate))
        voice[start : start + len(note)] += effects.fade(effects.unit_rms(note) * swell, overlap)
    return voice


def _vocal_tract(power: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """The denominator of an all-pole filter with the envelope of the spectrum `power`, by linear prediction."""
    order = min(2 + rate // 1000, 32)
    correlation = np.fft.irfft(power)[: order + 1]
    correlation[0] *= 1 + 1e-5  # A floor 50 dB down keeps the filter stable.
    predictor = solve_toeplitz(correlation[:-1], correlation[1:])
    damping = np.exp(-np.pi * rng.uniform(*FORMANT_WIDENING_HZ) / rate)
    return np.r_[1, -predictor] * damping ** np.arange(order + 1)
