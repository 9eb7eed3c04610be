"""Augmentations that widen what counts as a voice. The references keep them."""

from typing import TYPE_CHECKING, NamedTuple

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
#: Where the level steps, as shares of the item: once, or there and back.
STEP_PLACE = (0.25, 0.7)
LEAVING_PLACE = (0.15, 0.4)
RETURN_PLACE = (0.65, 0.85)
#: The share of steps that go down.
DOWN_SHARE = 0.6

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

# The ranges below are choices for variety, not measurements.
#: The length of the held vowels as a share of the item. Above 1 they fill it.
SUSTAINED_LENGTH = (0.35, 1.3)
#: In semitones: how far a note lies from the melody's centre, and how far it may slide while it is held.
NOTE_SEMITONES = 5
SLIDE_SEMITONES = (-7, 5)
#: The share of singing with vibrato, and its depth, which itself wanders between 40% and 100% twice a second.
VIBRATO_SHARE = 0.75
VIBRATO_SEMITONES = (0.1, 1.0)
#: Slow drift and fast jitter of the pitch: their depths at an unsteadiness of 1, and their turning points a second.
DRIFT_SEMITONES = 0.15
DRIFT_POINTS = 5
JITTER_SEMITONES = 0.05
JITTER_POINTS = 120
#: In a scream, the depth of the flutter, and the square root of that of the subharmonic.
FLUTTER_DEPTH = (0, 0.8)
SUBHARMONIC_ROOT = (0, 0.7)
#: Keeps the closed form of the harmonics from dividing by zero.
MIN_PHASE = 1e-4
CROSS_FADE_SECONDS = (0.03, 0.1)
#: The share of notes that end in a rest, and its length as a share of the note.
REST_SHARE = 0.3
REST_LENGTH = (0, 0.3)
#: How far a note's level wanders, in nepers.
SWELL_DEPTH = 0.5
MAX_LPC_ORDER = 32


class Style(NamedTuple):
    """How singing and screaming differ.

    Args:
        level_db: The level against the talker's speech.
        slide_share: The share of notes that slide.
        unsteadiness: The factor on the drift and jitter of the pitch.
        breath_db: The level of the breath against the harmonics.
        brightness: The coefficient of a pre-emphasis filter; a negative one darkens.
    """

    is_scream: bool
    level_db: Range
    slide_share: float
    unsteadiness: Range
    breath_db: Range
    brightness: Range


SINGING = Style(
    is_scream=False,
    level_db=(-4, 8),
    slide_share=0.2,
    unsteadiness=(0.3, 1.5),
    breath_db=(-40, -18),
    brightness=(-0.9, 0.6),
)
SCREAMING = Style(
    is_scream=True, level_db=(0, 12), slide_share=0.8, unsteadiness=(2, 6), breath_db=(-26, -10), brightness=(0.4, 0.95)
)


class LevelSteps(Augmentation):
    """The speech steps up or down in level at a quiet moment, and sometimes back.

    Args:
        share: The share of the items.
        step_db: The range of the step's size.
        new_voice: The share of the steps at which another speaker takes over, which suits a model that keeps every
            voice.
        faint_noise: The share in which the noise is lowered too, so that the softer speech has the SNR that was drawn.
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
        soft = inside if rng.random() < DOWN_SHARE else 1 - inside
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
    start = quiet_moment(rng.uniform(*LEAVING_PLACE) if returns else rng.uniform(*STEP_PLACE))
    stop = quiet_moment(rng.uniform(*RETURN_PLACE)) if returns else len(samples)
    time = np.arange(len(samples), dtype=np.float32)
    return np.clip(np.minimum(time - start, stop + frame - time) / frame, 0, 1)


class Sustained(Augmentation):
    """Replace some or all of a talker's speech by held vowels of their own, which are sung or screamed.

    Args:
        share: The share of the items.
        pitch_hz: The limits of the pitch.
        screams: The share of screams.
    """

    def __init__(self, share: float = 1.0, pitch_hz: Range = (100.0, 1050.0), screams: float = 0.3) -> None:
        super().__init__(share)
        self.pitch_hz = check_range("pitch_hz", pitch_hz, 50, 1800)
        self.screams = check_share("screams", screams)

    def speech(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        size = min(int(rng.uniform(*SUSTAINED_LENGTH) * len(samples)), len(samples))
        vowels = _vowel_frames(samples, rate)
        if size < VOWEL_SECONDS * rate or not len(vowels):
            return samples
        style = SCREAMING if rng.random() < self.screams else SINGING
        low, high = self.pitch_hz
        if style.is_scream:
            low = min(max(low, LOWEST_SCREAM_HZ), high)
        edges = _note_edges(size, rate, rng)
        pitch_hz = _melody(edges, (low, high), style, rate, rng)
        source = _excitation(pitch_hz, style, rate, rng)
        voice = _articulate(source, edges, vowels, style, rate, rng)
        level_db = rng.uniform(*style.level_db)
        voice *= np.float32(samples.std() * 10 ** (level_db / 20))
        start = int(rng.integers(len(samples) - size + 1))
        before = samples[:start].copy()
        after = samples[start + size :].copy()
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


def _melody(edges: np.ndarray, limits: Range, style: Style, rate: int, rng: np.random.Generator) -> np.ndarray:
    """The pitch in Hz at each sample: notes joined by glides, with vibrato, drift and jitter."""
    size = int(edges[-1])
    notes = len(edges) - 1
    seconds = size / rate
    lowest, highest = 12 * np.log2(limits)
    centre = rng.uniform(lowest, highest)
    starts = np.clip(centre + rng.integers(-NOTE_SEMITONES, NOTE_SEMITONES + 1, notes), lowest, highest)
    slides = rng.uniform(*SLIDE_SEMITONES, notes)
    slides = np.where(rng.random(notes) < style.slide_share, slides, 0)
    ends = np.clip(starts + slides, lowest, highest)
    glides = np.minimum(rng.uniform(*GLIDE_SECONDS, notes) * rate, np.diff(edges) / 2)
    times = np.stack([edges[:-1] + glides, edges[1:]], 1).ravel()
    time = np.arange(size, dtype=np.float32)
    semitones = np.interp(time, times, np.stack([starts, ends], 1).ravel()).astype(np.float32)
    if not style.is_scream and rng.random() < VIBRATO_SHARE:
        depth = rng.uniform(*VIBRATO_SEMITONES) * (0.7 + 0.3 * wander(rng, size, 2 + int(seconds * 2)))
        semitones += depth * np.sin(2 * np.pi * rng.uniform(*VIBRATO_HZ) / rate * time)
    unsteadiness = rng.uniform(*style.unsteadiness)
    semitones += DRIFT_SEMITONES * unsteadiness * wander(rng, size, 2 + int(seconds * DRIFT_POINTS))
    semitones += JITTER_SEMITONES * unsteadiness * wander(rng, size, 2 + int(seconds * JITTER_POINTS))
    return np.exp2(semitones / 12)


def _excitation(pitch_hz: np.ndarray, style: Style, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Equal harmonics up to half the rate, summed in closed form, with breath; for a scream, rough as well."""
    size = len(pitch_hz)
    cycles = np.cumsum(pitch_hz / rate, dtype=np.float64)
    phase = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    phase[np.abs(phase) < MIN_PHASE] = MIN_PHASE
    harmonics = np.maximum(rate / 2 / pitch_hz - 1, 1)
    whole = np.floor(harmonics)
    source = np.sin((whole + 0.5) * phase) / (2 * np.sin(phase / 2)) - 0.5
    source += (harmonics - whole) * np.cos((whole + 1) * phase)  # The top harmonic fades in, and so makes no click.
    source /= np.sqrt(harmonics / 2)
    if style.is_scream:
        flutter = wander(rng, size, 2 + int(2 * rng.uniform(*ROUGHNESS_HZ) * size / rate))
        subharmonic = np.cos(np.pi * (cycles % 2).astype(np.float32))
        source *= 1 + rng.uniform(*FLUTTER_DEPTH) * flutter + rng.uniform(*SUBHARMONIC_ROOT) ** 2 * subharmonic
    breath_db = rng.uniform(*style.breath_db)
    breath = np.diff(rng.standard_normal(size + 1, np.float32))
    return source + 10 ** (breath_db / 20) * breath


def _articulate(
    source: np.ndarray, edges: np.ndarray, vowels: np.ndarray, style: Style, rate: int, rng: np.random.Generator
) -> np.ndarray:
    """Send each note through the vocal tract of one of `vowels`. Notes cross-fade, and some end in a breath."""
    size = len(source)
    overlap = int(rng.uniform(*CROSS_FADE_SECONDS) * rate)
    voice = np.zeros(size, np.float32)
    for start, stop in zip(edges[:-1], edges[1:], strict=True):
        has_rest = rng.random() < REST_SHARE
        end = stop - int(rng.uniform(*REST_LENGTH) * (stop - start)) if has_rest else stop + overlap
        tract = _vocal_tract(vowels[rng.integers(len(vowels))], rate, rng)
        brightness = rng.uniform(*style.brightness)
        note = lfilter([1, -brightness], tract, source[start:end]).astype(np.float32)
        swell = np.exp(SWELL_DEPTH * wander(rng, len(note), 2 + 2 * len(note) // rate))
        voice[start : start + len(note)] += effects.fade(effects.unit_rms(note) * swell, overlap)
    return voice


def _vocal_tract(power: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """The denominator of an all-pole filter with the envelope of the spectrum `power`, by linear prediction."""
    order = min(2 + rate // 1000, MAX_LPC_ORDER)  # The usual rule: a pole for each kHz of the rate, and two more.
    correlation = np.fft.irfft(power)[: order + 1]
    correlation[0] *= 1 + 1e-5  # A floor 50 dB down keeps the filter stable.
    predictor = solve_toeplitz(correlation[:-1], correlation[1:])
    damping = np.exp(-np.pi * rng.uniform(*FORMANT_WIDENING_HZ) / rate)
    return np.r_[1, -predictor] * damping ** np.arange(order + 1)
