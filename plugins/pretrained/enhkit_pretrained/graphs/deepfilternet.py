"""DeepFilterNet3 (Schröter et al., 2023): the signal processing around its three graphs.

An encoder reads band levels and the low bins. One decoder gives gains for ERB bands, and the other a filter over a few
frames for each low bin. The constants are those of its makers' library, with which the weights were trained.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from enhkit import ConfigError, Engine, Traits
from enhkit.inference import Network, OnnxSession
from enhkit_pretrained.graphs.framing import Framer, History, OverlapAdder, make_window
from enhkit_pretrained.graphs.stateful import StatefulGraph, Tensors

#: Each graph's file, and its inputs and outputs but for the state.
GRAPHS = {
    "enc.onnx": (["feat_erb", "feat_spec"], ["emb", "e0", "e1", "e2", "e3", "c0"]),
    "erb_dec.onnx": (["emb", "e0", "e1", "e2", "e3"], ["m"]),
    "df_dec.onnx": (["emb", "c0"], ["coefs"]),
}
STATE_IN = "state_in_"
STATE_OUT = "state_out_"
STATES = {f"{STATE_IN}*": f"{STATE_OUT}*"}

MAX_HOPS = 64
# Glasberg and Moore's ERB scale.
_ERB_Q = 9.265
_ERB_HZ = 24.7
# Where the running means start, from the lowest band or bin to the highest.
_FIRST_LEVELS_DB = (-60, -90)
_FIRST_MAGNITUDES = (1e-3, 1e-4)
_LEVEL_UNIT_DB = 40  # The encoder reads band levels in this unit.
_MIN_POWER = 1e-10
_MIN_MAGNITUDE = 1e-30  # Long digital silence would bring a running mean to 0.


@dataclass
class Settings:
    """What `config.ini` says of the signal processing.

    Attributes:
        rate: The sample rate, in Hz.
        hop: The samples from one frame to the next.
        window: The samples in a frame, and the size of the FFT.
        bands: The number of ERB bands.
        least_band_bins: No band is narrower.
        filter_bins: How many of the lowest bins are filtered, and not scaled by a band's gain.
        filter_frames: The length of that filter.
        look_ahead: How many later frames an output frame depends on.
        decay: Of the running means, from one frame to the next.
    """

    rate: int
    hop: int
    window: int
    bands: int
    least_band_bins: int
    filter_bins: int
    filter_frames: int
    look_ahead: int
    decay: float

    def __post_init__(self) -> None:
        if min(self.rate, self.hop, self.bands, self.filter_bins) < 1 or self.window < 2 * self.hop:
            raise ValueError("sizes must be positive, and the window at least two hops")
        if not 0 <= self.look_ahead < self.filter_frames:
            raise ValueError(f"a filter of {self.filter_frames} frames cannot look {self.look_ahead} ahead")
        if not 0 < self.decay < 1:
            raise ValueError(f"the running means' decay must be between 0 and 1, not {self.decay}")


def band_widths(settings: Settings) -> np.ndarray:
    """The bins in each band. Edges are evenly spaced in ERB, and move up where a band would be too narrow."""
    corner = _ERB_Q * _ERB_HZ
    top = math.log1p(settings.rate / 2 / corner)
    edges = [0]
    for band in range(1, settings.bands):
        hertz = corner * math.expm1(top * band / settings.bands)
        edge = round(hertz * settings.window / settings.rate)
        edges.append(max(edge, edges[-1] + settings.least_band_bins))
    widths = np.diff([*edges, settings.window // 2 + 1])
    if widths.min() < 1:
        raise ValueError(f"{settings.bands} bands do not fit a window of {settings.window}")
    return widths


class DeepFilterEngine(Engine):
    """The engine `deepfilternet`: DeepFilterNet3's three graphs, and the signal processing around them.

    Args:
        path: The model's folder, with graphs to which `import-onnx` has added inputs and outputs for their state.
        threads: The threads of each graph.
        settings: The sizes of the signal processing.

    Raises:
        ConfigError: If the graphs' tensors do not have those sizes.
    """

    parallel = True

    def __init__(self, path: Path, threads: int, settings: Settings) -> None:
        self._settings = settings
        self._graphs = [_open(path / file, threads) for file in GRAPHS]
        self.traits = Traits(
            rate=settings.rate,
            hop=settings.hop,
            delay=settings.window - settings.hop + settings.look_ahead * settings.hop,
            max_hops=MAX_HOPS,
            causal=True,
            num_sources=1,
            multichannel=False,
        )
        self._check_sizes()

    def start(self, **embeddings: np.ndarray) -> Network:
        return _Run(self._settings, self._graphs)

    def _check_sizes(self) -> None:
        settings = self._settings
        encoder, gain_decoder, filter_decoder = self._graphs
        sizes = [
            ("feat_erb", encoder.zeros("feat_erb"), settings.bands),
            ("feat_spec", encoder.zeros("feat_spec"), settings.filter_bins),
        ]
        for name, decoder, size in (
            ("m", gain_decoder, settings.bands),
            ("coefs", filter_decoder, 2 * settings.filter_frames),
        ):
            inputs, _ = GRAPHS[decoder.name]
            (output,) = decoder.try_run({tensor: decoder.zeros(tensor) for tensor in inputs})
            sizes.append((name, output, size))
        for name, tensor, size in sizes:
            if tensor.shape[-1] != size:
                raise ConfigError(f"the tensor {name} ends in an axis of {tensor.shape[-1]}; the settings say {size}")


def _open(file: Path, threads: int) -> StatefulGraph:
    inputs, outputs = GRAPHS[file.name]
    return StatefulGraph(OnnxSession(file, threads), file.name, inputs, outputs, STATES)


class _RunningMean:
    """The exponential mean of each column of `(T, size)` up to each frame."""

    def __init__(self, first: tuple[float, float], size: int, decay: float) -> None:
        self._mean = np.linspace(*first, size)
        self._decay = decay

    def __call__(self, values: np.ndarray) -> np.ndarray:
        means = (1 - self._decay) * values.astype(np.float64)
        for mean in means:
            mean += self._decay * self._mean
            self._mean = mean
        return means


class _Run:
    """One signal's state."""

    def __init__(self, settings: Settings, graphs: list[StatefulGraph]) -> None:
        self._settings = settings
        self._graphs = [(graph, graph.new_state()) for graph in graphs]
        self._widths = band_widths(settings)
        self._starts = np.cumsum(self._widths) - self._widths
        window = make_window("vorbis", settings.window)
        # The makers scale spectra by 2 hop / window², and their inverse FFT does not divide by its size.
        self._analysis = window * np.float32(2 * settings.hop / settings.window**2)
        self._synthesis = window * np.float32(settings.window)
        self._framer = Framer(settings.window, settings.hop)
        self._adder = OverlapAdder(settings.window, settings.hop)
        self._history = History(settings.filter_frames - 1)
        self._mean_level = _RunningMean(_FIRST_LEVELS_DB, settings.bands, settings.decay)
        self._mean_magnitude = _RunningMean(_FIRST_MAGNITUDES, settings.filter_bins, settings.decay)

    def __call__(self, signals: np.ndarray) -> np.ndarray:
        settings = self._settings
        spectra = np.fft.rfft(self._framer(signals[0]) * self._analysis)
        count = len(spectra)
        tensors = self._features(spectra)
        for graph, state in self._graphs:
            inputs, outputs = GRAPHS[graph.name]
            results = graph.run({name: tensors[name] for name in inputs}, state)
            tensors.update(zip(outputs, results, strict=True))

        recent = sliding_window_view(self._history(spectra), settings.filter_frames, axis=0)  # (T, F, oldest first)
        gains = np.repeat(tensors["m"].reshape(count, -1), self._widths, axis=1)
        estimates = gains * recent[..., -1 - settings.look_ahead]
        filters = tensors["coefs"].reshape(count, settings.filter_bins, -1).view(np.complex64)
        estimates[:, : settings.filter_bins] = (filters * recent[:, : settings.filter_bins]).sum(-1)
        frames = np.fft.irfft(estimates, settings.window) * self._synthesis
        return self._adder(frames)[None, None]

    def _features(self, spectra: np.ndarray) -> Tensors:
        """The encoder's inputs: band levels and low bins, each normalised by its running mean."""
        magnitudes = np.abs(spectra)
        powers = np.add.reduceat(np.square(magnitudes), self._starts, axis=1) / self._widths
        levels = 10 * np.log10(powers + _MIN_POWER)
        levels = (levels - self._mean_level(levels)) / _LEVEL_UNIT_DB
        bins = self._settings.filter_bins
        low = spectra[:, :bins] / np.sqrt(self._mean_magnitude(magnitudes[:, :bins]) + _MIN_MAGNITUDE)
        return {"feat_erb": np.array([[levels]], np.float32), "feat_spec": np.array([[low.real, low.imag]], np.float32)}
