"""How the files in this folder were made. Run it only with the release that README.md names."""

import contextlib
import os
import runpy
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import RATE, lay_out_corpus, mixture, model_results

import enhkit
from enhkit.cli.main import main
from enhkit.export import export_onnx

HERE = Path(__file__).resolve().parent
STFT = {"name": "stft", "window": 64, "hop": 32}
CONV = {"name": "conv", "size": 16, "window": 64, "hop": 32}
ATTENTION = {"size": 8, "hidden": 12, "heads": 2, "layers": 1, "window": 9}
RNN = {"name": "rnn", "hidden": 4, "layers": 2}
CBHG = {"kernels": 2, "channels": 4, "projection": 4, "highways": 1, "hidden": 4}
POSTNET = {"name": "postnet", "cbhg": CBHG, "vocoder": {"name": "griffin-lim", "iterations": 2}}
MEL = {"name": "mel", "bands": 16, "window": 320, "hop": 160, "fft": 320}
PPG = {
    "name": "ppg",
    "classes": ["SIL", "AA", "IY"],
    "encoder": {"name": "mfcc", "hop": 160, "bands": 16, "coefficients": None, "deltas": 1, "level_frames": 10},
    "network": {"planes": [2], "convs": 1, "channels": 8, "blocks": 1, "lstms": 0},
}
WITH_CAUSAL_FORM = [
    (RNN, STFT),
    ({"name": "tcn", "size": 8, "hidden": 12, "skip": 6, "blocks": 2, "repeats": 1}, CONV),
    ({"name": "dprnn", "size": 8, "hidden": 6, "chunk": 10, "blocks": 1}, CONV),
    (ATTENTION | {"name": "transformer"}, STFT),
    (ATTENTION | {"name": "conformer", "kernel": 5}, STFT),
    ({"name": "tfgridnet", "size": 4, "hidden": 6, "blocks": 1, "heads": 2, "query_size": 2, "window": 9}, STFT),
    ({"name": "bsrnn", "size": 4, "hidden": 4, "mask_hidden": 6, "blocks": 1, "bands": [[2000, 1000]]}, STFT),
    ({"name": "dccrn", "channels": [4, 8], "hidden": 6, "layers": 1}, STFT),
    ({"name": "deepxi", "depth": 2, "width": 8, "bottleneck": 4, "features": "relative"}, STFT),
]


def enhancer(separator, encoder=STFT, **keys):
    return {"separator": separator, "encoder": encoder, **keys}


MODELS = {
    separator["name"] + "-causal" * causal: enhancer(
        separator | {"causal": causal}, encoder, num_sources=1 if causal or separator["name"] == "deepxi" else 2
    )
    for separator, encoder in WITH_CAUSAL_FORM
    for causal in (False, True)
} | {
    "band-gru": enhancer({"name": "band-gru", "size": 4, "inner": 4, "blocks": 1}, {"name": "stft"}),
    "sepformer": enhancer(
        {"name": "sepformer", "size": 8, "hidden": 12, "heads": 2, "chunk": 10, "blocks": 1}
        | {"intra_layers": 1, "inter_layers": 1},
        CONV,
    ),
    "grid-mask": enhancer({"name": "grid-mask", "size": 4, "hidden": 6, "blocks": 2, "heads": 2}, num_sources=2),
    "pitch-grid": enhancer(
        {"name": "pitch-grid", "size": 4, "pitch_size": 4, "frame_size": 8, "hidden": 4, "pitches": 8},
        num_sources=2,
        loss=[{"output": "unordered", "target": "sources", "criterion": "frame_pit"}],
    ),
    "beamformer": enhancer({"name": "beamformer", "hidden": 4, "layers": 1, "num_noises": 1, "wpe": True, "taps": 2}),
    "mask-loss": enhancer(RNN | {"cell": "gru"}, loss_type="mask_mse", mask_type="iam"),
    "with-head": enhancer(RNN, heads={"phones": {"model": PPG}}),
    "with-graph": enhancer(RNN),
    "deepxi-reslstm": enhancer({"name": "deepxi-reslstm", "depth": 1, "width": 4, "context": 2, "gain": "mmse-stsa"}),
    "deepxi-resblstm": enhancer({"name": "deepxi-resblstm", "depth": 1, "width": 4}),
    "deepxi-mhanet": enhancer(
        {"name": "deepxi-mhanet", "depth": 1, "width": 8, "heads": 2, "feed_forward": 8, "window": 5, "positions": 7}
    ),
    "espnet": enhancer({"name": "espnet", "type": "rnn", "conf": {"layer": 1, "unit": 4}}),
    "ppg": PPG,
    "voice": {"name": "voice", "posterior_encoder": CBHG | {"prenet": [8, 4]}, "encoder": MEL, "decoder": POSTNET},
    "tacotron": {
        "name": "tacotron",
        "rate": RATE,
        "text_encoder": CBHG | {"embedding": 4, "prenet": [4, 4], "prenet_dropout": 0},
        "attention": {"kind": "location", "size": 4},
        "mel_decoder": {"prenet": [4, 4], "prenet_dropout": 0, "hidden": 8},
        "encoder": MEL,
        "decoder": POSTNET,
    },
}


def store_model(config, folder):
    torch.manual_seed(0)
    model = enhkit.build_model(config)
    for parameter in model.parameters():  # Weights that start at zero would hide the layers before them.
        parameter.data += 0.1 * torch.randn_like(parameter)
    enhkit.save_model(model, folder)
    np.savez(HERE / "results" / folder.name, **model_results(folder))


def store_graph(model, path):
    path.parent.mkdir(exist_ok=True)
    export_onnx(enhkit.load_model(HERE / "models" / model), path)


def command(*arguments):
    with contextlib.suppress(SystemExit):
        main(list(map(str, arguments)))


def store_experiment():
    def interrupt(model, step):
        if step == 3:
            os.kill(os.getpid(), signal.SIGTERM)

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        lay_out_corpus(Path())
        set_step = enhkit.EnhancementModel.set_step
        enhkit.EnhancementModel.set_step = interrupt
        command("train", HERE / "experiment.yaml", "-o", "experiment")
        enhkit.EnhancementModel.set_step = set_step
        shutil.copytree("experiment", HERE / "experiment", ignore=shutil.ignore_patterns("tensorboard", ".lock"))
        command("train", HERE / "experiment.yaml", "-o", "experiment")
        shutil.copytree("experiment/last", HERE / "finished")
        shutil.copy("experiment/history.json", HERE / "results")


def store_plugin():
    command("new", "stored-net", "-o", HERE / "plugin")
    separator = runpy.run_path(str(HERE / "plugin/enhkit_stored_net/separator.py"))["StoredNet"]
    enhkit.register("separator", "stored-net", separator)
    store_model(enhancer({"name": "stored-net", "hidden": 4}), HERE / "plugin-model")


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    (HERE / "results").mkdir(exist_ok=True)
    for name, config in MODELS.items():
        store_model(config, HERE / "models" / name)
    store_experiment()
    store_plugin()
    store_graph("with-graph", HERE / "models/with-graph/model.onnx")
    for name, model in {"streaming": "conformer-causal", "non-causal": "rnn"}.items():
        store_graph(model, HERE / f"graphs/{name}.onnx")
        np.savez(HERE / "results" / name, estimates=enhkit.load(HERE / f"graphs/{name}.onnx").separate(mixture(), RATE))
