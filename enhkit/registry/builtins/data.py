"""Datasets."""

PARTS: dict[str, list[tuple[str, str, str]]] = {
    "dataset": [
        ("folders", ".data.folders:Folders", "Paired folders: noisy/ and clean/, or mix/, s1/, s2/"),
        ("kaldi", ".data.kaldi:Kaldi", "A Kaldi or ESPnet data directory"),
        ("mixing", ".data.mixing:Mixing", "Speech, noise and room responses, mixed on the fly"),
    ],
}
