"""FastEnhancer's graphs come in five sizes, at two rates and in three forms. Their inputs' shapes tell them apart."""

from typing import Any

import onnx

from enhkit_pretrained.graphs.reading import input_shapes

#: The rate for each size of FFT.
_RATES = {512: 16000, 1024: 48000}
#: A graph of spectra does not show its hop. The makers' configs give it, for each size of FFT and width of the GRUs.
_HOPS = {
    512: {20: 256, 36: 256, 48: 256, 72: 160, 96: 100},
    1024: {20: 512, 36: 512, 48: 512, 72: 320, 96: 200},
}


def adapt(description: dict[str, Any], model: onnx.ModelProto) -> dict[str, Any]:
    """The description of the commonest form, changed to fit `model`. What its shapes do not tell is left out."""
    shapes = input_shapes(model)
    first_cache = shapes.get("cache_in_0") or [0]
    if len(shapes.get("spec_in", [])) == 4:
        fft_size = 2 * (shapes["spec_in"][1] - 1)
        gru_width = first_cache[-1]
        hop = _HOPS.get(fft_size, {}).get(gru_width)
        changes = {"hop": hop, "window": fft_size, "padding": "reflect" if hop == fft_size // 2 else "zeros"}
    elif shapes.get("wav_in"):
        changes, fft_size = _waveform_form(description, shapes, first_cache[-1])
    else:
        return description
    adapted = description | changes | {"rate": _RATES.get(fft_size)}
    return {key: value for key, value in adapted.items() if value is not None}


def _waveform_form(description: dict[str, Any], shapes: dict[str, list[int]], overlap: int) -> tuple[dict, int]:
    """The changes to the description, and the size of the FFT, for a graph that does its own STFT.

    Early ones take a whole frame. Later ones take a hop, and keep the `overlap` in a cache.
    """
    size = shapes["wav_in"][-1]
    takes_hop = shapes.get("cache_in_1") == shapes.get("cache_in_0")
    graph = {"input": "wav_in", "output": "wav_out", "takes": "samples", "gives": "hop"}
    changes = {
        "hop": size if takes_hop else size - overlap,
        "window": size,
        "window_shape": "rectangular",
        "padding": "zeros",
        "delay": overlap if takes_hop else 0,
        "graphs": [description["graphs"][0] | graph],
    }
    fft_size = size + overlap if takes_hop else size
    return changes, fft_size
