"""PESQ, STOI and DNSMOS from their libraries, which are given only what they can hold: long recordings go in parts."""

import warnings
from collections.abc import Iterator

import numpy as np

from enhkit.audio import resample
from enhkit.metrics.metric import Trial
from enhkit.metrics.waveforms import equal_parts, excerpt, frame_powers, is_silent

WORST_OPINION = 1.0

#: A frame this far below the reference's loudest is a pause. The frame and the range are STOI's.
SPEECH_RANGE_DB = 40
SPEECH_FRAME_SECONDS = 0.0256

PESQ_PART_SECONDS = 40
#: The ITU's code has room for 50 utterances, and writes past its tables when there are more. An utterance and the
#: pause after it take 0.388 s at the least, so this length always fits.
PESQ_SAFE_SECONDS = 19
#: A longer part is kept whole if `count_bursts` finds no more than this, which leaves room for its error.
PESQ_SAFE_BURSTS = 40

STOI_PART_SECONDS = 60
STOI_LEAST_SECONDS = 0.4

DNSMOS_RATE = 16000
DNSMOS_PART_SECONDS = 120
LEAST_SECONDS = 0.25  # Of PESQ and DNSMOS.
WIDE_BAND_RATE = 16000
NARROW_BAND_RATE = 8000

#: PESQ's voice detector works on frames of 4 ms. `count_bursts` tries these bands, and thresholds over this range.
DETECTOR_FRAMES_PER_SECOND = 250
DETECTOR_BANDS_HZ = ((100, 3400), (300, 3400), (600, 3400))
DETECTOR_RANGE_DB = 60
#: It drops sounds of up to 4 frames, bridges pauses of up to 50, and keeps what then lasts 46.
#: The last two limits are looser here, to allow for another filter.
CLICK_FRAMES = 4
PAUSE_FRAMES = 47
UTTERANCE_FRAMES = 42


def _parts_with_speech(trial: Trial, seconds: int) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """The estimate, the reference and its number of frames of speech, for each equal part that has some."""
    assert trial.reference is not None
    frame = round(SPEECH_FRAME_SECONDS * trial.rate)
    powers = frame_powers(trial.reference, frame)
    is_speech = powers > powers.max() * 10 ** (-SPEECH_RANGE_DB / 10)
    for start, stop in equal_parts(len(trial.reference), seconds * trial.rate):
        if count := int(is_speech[start // frame : stop // frame].sum()):
            yield excerpt(trial.estimate, start, stop), excerpt(trial.reference, start, stop), count


def pesq(trial: Trial, mode: str) -> float:
    """PESQ in the `mode` wb or nb. The parts of a long recording count by their length."""
    if mode == "wb" and trial.rate < WIDE_BAND_RATE:
        raise ValueError(f"wide-band PESQ needs 16 kHz or more, and this is {trial.rate} Hz: use pesq_nb")
    if len(trial.estimate) < LEAST_SECONDS * trial.rate:
        raise ValueError("it is shorter than the quarter second that PESQ needs")
    rate = WIDE_BAND_RATE if trial.rate >= WIDE_BAND_RATE else NARROW_BAND_RATE
    scores = []
    lengths = []
    for *part, _ in _parts_with_speech(trial, PESQ_PART_SECONDS):
        pair = np.stack([resample(waveform, trial.rate, rate) for waveform in part])
        for estimate, reference in _within_utterance_limit(pair, rate):
            if (score := _pesq_of_part(estimate, reference, rate, mode)) is not None:
                scores.append(score)
                lengths.append(len(reference))
    if not scores:
        raise ValueError("PESQ finds no speech in the reference")
    return float(np.average(scores, weights=lengths))


def _pesq_of_part(estimate: np.ndarray, reference: np.ndarray, rate: int, mode: str) -> float | None:
    """`None` if the reference has no utterance; the worst score if PESQ fails because of the estimate."""
    import pesq as library

    def run(degraded: np.ndarray) -> float:
        """An error code is negative."""
        return library.pesq(rate, reference, degraded, mode, library.PesqError.RETURN_VALUES)

    if is_silent(reference):
        return None
    if not is_silent(estimate) and (score := run(estimate)) > 0:
        return score
    return WORST_OPINION if run(reference) > 0 else None


def _within_utterance_limit(pair: np.ndarray, rate: int) -> Iterator[np.ndarray]:
    """An estimate and its reference, `(2, samples)`, halved until PESQ has room for the utterances of each piece."""
    if pair.shape[1] <= PESQ_SAFE_SECONDS * rate or count_bursts(pair[1], rate) <= PESQ_SAFE_BURSTS:
        yield pair
        return
    for half in np.array_split(pair, 2, axis=1):
        yield from _within_utterance_limit(half, rate)


def count_bursts(reference: np.ndarray, rate: int) -> int:
    """About the most utterances that PESQ could find, whatever threshold its voice detector settles on.

    The detector works on the power of 4 ms frames in the telephone band. Several bands and all thresholds are tried.
    """
    from scipy.signal import butter, sosfilt

    most = 0
    for band_hz in DETECTOR_BANDS_HZ:
        band = sosfilt(butter(4, band_hz, "bandpass", fs=rate, output="sos"), reference)
        powers = frame_powers(band, rate // DETECTOR_FRAMES_PER_SECOND)
        for below_peak_db in range(1, DETECTOR_RANGE_DB + 1):
            threshold = powers.max() * 10 ** (-below_peak_db / 10)
            most = max(most, _count_utterances(powers > threshold))
    return most


def _count_utterances(is_loud: np.ndarray) -> int:
    """The utterances that PESQ would make of frames that are loud or not, `(frames,)`."""
    sounds = np.flatnonzero(np.diff(is_loud, prepend=False, append=False)).reshape(-1, 2)
    starts, stops = sounds[sounds[:, 1] - sounds[:, 0] > CLICK_FRAMES].T
    pauses = np.flatnonzero(starts[1:] - stops[:-1] > PAUSE_FRAMES)
    utterance_starts = np.r_[starts[:1], starts[pauses + 1]]
    utterance_stops = np.r_[stops[pauses], stops[-1:]]
    durations = utterance_stops - utterance_starts
    return int((durations >= UTTERANCE_FRAMES).sum())


def stoi(trial: Trial, extended: bool) -> float:
    """STOI or ESTOI. Both are means over the frames of speech, so the parts of a long recording count by those."""
    too_short = ValueError(f"the reference has less than the {STOI_LEAST_SECONDS} s of speech that STOI needs")
    if len(trial.estimate) < STOI_LEAST_SECONDS * trial.rate:
        raise too_short
    scores = []
    counts = []
    for estimate, reference, count in _parts_with_speech(trial, STOI_PART_SECONDS):
        if (score := _stoi_of_part(estimate, reference, trial.rate, extended)) is not None:
            scores.append(score)
            counts.append(count)
    if not scores:
        raise too_short
    return float(np.average(scores, weights=counts))


def _stoi_of_part(estimate: np.ndarray, reference: np.ndarray, rate: int, extended: bool) -> float | None:
    """`None` where pystoi would give a placeholder for too little speech."""
    import pystoi

    random_state = np.random.get_state()  # ESTOI dithers with NumPy's global generator.
    np.random.seed(0)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Not enough STFT frames")
            return float(pystoi.stoi(reference, estimate, rate, extended))
    except RuntimeWarning:
        return None
    finally:
        np.random.set_state(random_state)


def dnsmos(trial: Trial) -> list[float]:
    """The predicted opinions of the whole, the speech and the background (P.835), and the P.808 one."""
    import enhkit.inference.runtime  # noqa: F401  # speechmos would import onnxruntime with its telemetry on.

    # isort: split
    from speechmos import dnsmos as library

    if len(trial.estimate) < LEAST_SECONDS * trial.rate or is_silent(trial.estimate):
        raise ValueError("it is silent or shorter than a quarter second")
    scores = []
    for start, stop in equal_parts(len(trial.estimate), DNSMOS_PART_SECONDS * trial.rate):
        audio = resample(excerpt(trial.estimate, start, stop).astype(np.float32), trial.rate, DNSMOS_RATE)
        result = library.run(audio / max(1.0, np.abs(audio).max()), DNSMOS_RATE)
        scores.append([result[f"{name}_mos"] for name in ("ovrl", "sig", "bak", "p808")])
    return np.mean(scores, 0).tolist()
