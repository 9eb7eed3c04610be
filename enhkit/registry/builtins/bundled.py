"""Trained models."""

PARTS: dict[str, list[tuple[str, str, str]]] = {
    "bundled": [
        ("denoise", ":bundled/denoise", "Removes noise from speech; causal, 32 ms"),
        ("studio", ":bundled/studio", "Removes noise and reverberation from recordings"),
    ],
}
