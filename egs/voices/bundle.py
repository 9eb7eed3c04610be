"""Store a trained model with the graph that runs it, both in 16 bits: `python bundle.py MODEL FOLDER`.

MODEL is a `voice-net`, or a separator of two talkers, which is then set to run on the engine `talkers`.
"""

import sys
from pathlib import Path

import enhkit
from enhkit.config import read_config, write_config
from enhkit.export import export_frames, export_onnx
from enhkit_talkers.cohort import COHORT
from enhkit_talkers.encoder import GRAPH


def main(trained: str, folder: Path) -> None:
    enhkit.save_model(enhkit.load_model(trained), folder, half=True)
    model = enhkit.load_model(folder)
    if enhkit.is_runnable(model):
        export_onnx(model, folder / "model.onnx")
        write_config(read_config(folder / "config.yaml") | {"engine": "talkers"}, folder / "config.yaml")
    else:
        export_frames(model, folder / GRAPH)
        (folder / COHORT).unlink(missing_ok=True)  # It holds an earlier model's vectors.


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
