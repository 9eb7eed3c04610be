"""Further inputs, look-ahead, stereo and samplers at run time, on torch and onnxruntime."""

import io
import sys

import numpy as np
import pytest
import torch
from torch import nn

import enhkit
from enhkit import ConfigError, InputError
from enhkit.audio import read_audio, resample, write_audio
from enhkit.cli.main import main
from enhkit.dsp import apply_masks, magnitude
from enhkit.export import export_onnx
from enhkit.inference import beamform_blocks
from enhkit.layers import RNN, MaskHead

RATE = 8000
BOTH = {"far_end": "aligned", "enrolment": "once"}


class Informed(enhkit.MaskSeparator):
    causal = True
    look_ahead = 2
    inputs = {name: enhkit.Input(kind) for name, kind in BOTH.items()}

    def __init__(self, space, num_sources, stereo: bool = False):
        super().__init__(space, num_sources)
        self.multichannel = stereo
        self.gives_channels = 2 if stereo else None
        self.rnn = RNN(2 * space.size, 8, cell="gru")
        self.voice = nn.Linear(space.size, 8)
        self.head = self.mask_head(8)

    def masks(self, frames, lengths, state, far_end, enrolment):
        heard = magnitude(frames).mean(1) if self.multichannel else magnitude(frames)
        features = torch.cat([heard, magnitude(far_end)], -1)
        return self.head(self.rnn(features, lengths, state) + self.voice(enrolment)[:, None])


@pytest.fixture(scope="module", params=[False, True], ids=["mono", "stereo"])
def folder(request, tmp_path_factory):
    enhkit.register("separator", "informed", Informed)
    separator = {"name": "informed", "stereo": request.param}
    module = enhkit.build_model({"rate": RATE, "encoder": {"window": 64, "hop": 32}, "separator": separator}).eval()
    folder = tmp_path_factory.mktemp("informed")
    enhkit.save_model(module, folder)
    export_onnx(module, folder / "model.onnx")
    return folder


@pytest.fixture(params=["onnxruntime", "torch"])
def model(request, folder):
    model = enhkit.load(folder, [f"engine={request.param}"])
    assert model.backend == request.param
    return model


def test_enhance_equals_the_module(model, noise, snr):
    x, far_end, enrolment = noise(5001, 2), noise(5001), noise(3000).cumsum()
    stereo = model.traits.multichannel
    mixture = torch.from_numpy(x.T[None] if stereo else x.T)
    inputs = {"far_end": torch.from_numpy(far_end).expand(len(mixture), -1), "enrolment": torch.tensor(enrolment)[None]}
    expected = model.module.separate(mixture, **inputs).detach().reshape(2, -1).T.numpy()
    assert snr(model.enhance(x, RATE, far_end=far_end, enrolment=enrolment), expected) > 80


@pytest.mark.parametrize("rate, size", [(RATE, 32), (RATE, 7), (22050, 99)])
def test_a_stream_equals_enhance_and_its_latency_counts_the_look_ahead(model, noise, snr, rate, size):
    x, far_end, enrolment = noise(40 * size, 2), noise(40 * size), noise(3000)
    stream = model.stream(rate, 20, enrolment=enrolment)
    blocks = [stream.push(x[at : at + size], far_end=far_end[at : at + size]) for at in range(0, len(x), size)]
    rest = stream.flush()
    assert snr(np.concatenate([*blocks, rest]), model.enhance(x, rate, 20, far_end=far_end, enrolment=enrolment)) > 80
    assert 96 * rate / RATE <= len(rest) <= stream.latency
    assert model.stream(RATE, enrolment=enrolment).latency == 64 + 2 * 32


def test_the_command_takes_files_of_any_rate(folder, cli, noise, snr, tmp_path):
    x, far_end, enrolment = noise(12000, 2), noise(4000, 1), noise(5000, 1).cumsum(0) / 100
    write_audio(tmp_path / "in.wav", x, 24000)
    write_audio(tmp_path / "far.wav", far_end * np.float32([1, -1]), 8000)
    write_audio(tmp_path / "me.wav", enrolment * np.float32([1, -1]), 24000)
    command = ["enhance", tmp_path / "in.wav", "-o", tmp_path / "out.wav", "--model", folder]
    command += ["--with", f"far_end={tmp_path / 'far.wav'}"]
    status, _, errors = cli(*command)
    assert status == 2 and "needs the input enrolment" in errors
    status, _, errors = cli(*command, "--with", f"enrolment={tmp_path / 'me.wav'}")
    assert status == 0, errors
    expected = enhkit.load(folder).enhance(x, 24000, far_end=resample(far_end, 8000, 24000), enrolment=enrolment)
    assert snr(read_audio(tmp_path / "out.wav")[0], expected) > 50


class Subtracting(enhkit.Engine):
    """It takes the far end from the mixture, and scales the rest by the enrolment's peak."""

    def __init__(self, causal=True, num_sources=1):
        self.traits = enhkit.Traits(16000, 160, 0, 50, causal, num_sources, False, inputs=BOTH)
        self.embedded = []

    def embed(self, name, waveform):
        self.embedded.append(waveform)
        return waveform.max()

    def start(self, enrolment):
        return lambda signals: np.stack([enrolment * (signals[0] - signals[1]), signals[1]])[
            : self.traits.num_sources, None
        ]


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("causal", [True, False])
def test_an_aligned_input_stays_in_step_however_it_is_cut(noise, rate, causal):
    engine, far_end = Subtracting(causal), noise(3 * rate)
    blocks = np.array_split(np.stack([far_end, far_end], 1), 7)
    results = enhkit.load(engine, chunk_seconds=1).run_blocks(
        blocks, rate, far_end=iter(np.array_split(far_end, 11)), enrolment=noise(rate // 2)
    )
    result = np.concatenate(list(results), 1)
    assert result.shape == (1, 3 * rate, 2) and np.abs(result).max() < 1e-5
    assert [len(waveform) for waveform in engine.embedded] == [8000]


def test_a_separator_gets_its_inputs_in_every_chunk(noise, snr):
    talkers = noise(2, 48000)
    model = enhkit.load(Subtracting(False, 2), chunk_seconds=1)
    stereo = np.stack([talkers.sum(0)] * 2, 1)
    assert snr(model.separate(stereo, 16000, far_end=talkers[1], enrolment=np.ones(9))[..., 1], talkers) > 80


@pytest.mark.parametrize("spare", [-16, 16])
def test_an_aligned_input_may_be_a_millisecond_off(noise, spare):
    x = noise(1016)
    result = enhkit.load(Subtracting()).enhance(x[:1000], 16000, far_end=x[: 1000 + spare], enrolment=x)
    assert result.shape == (1000,) and not result[:984].any()


@pytest.mark.parametrize(
    "changes, error, message",
    [
        ({"far_end": None}, ConfigError, "needs the input far_end"),
        ({"farend": np.ones(9)}, ConfigError, "no input named farend"),
        ({"far_end": np.ones(1583)}, InputError, "far_end ends at 0.099 s"),
        ({"far_end": np.ones(1617)}, InputError, "far_end goes on after"),
        ({"far_end": np.ones((2, 1600))}, InputError, "far_end must be .* swapped"),
        ({"far_end": "far.wav"}, InputError, "far_end must be an array"),
        ({"far_end": np.r_[np.ones(800), np.full(800, np.nan)]}, InputError, "far_end: a NaN .* 0.050 s"),
        ({"far_end": (np.ones(1600), 16000)}, InputError, "far_end must be one array .* its rate"),
        ({"enrolment": (np.ones(99), 16000)}, InputError, "enrolment must be one array .* its rate"),
        ({"enrolment": np.ones(0)}, InputError, "enrolment is empty"),
        ({"enrolment": np.zeros(99)}, InputError, "enrolment is silent"),
        ({"enrolment": np.full(99, np.inf)}, InputError, "enrolment: a NaN or infinite"),
    ],
)
def test_a_missing_or_ill_fitting_input_is_named(changes, error, message):
    inputs = {"far_end": np.ones(1600), "enrolment": np.ones(99)} | changes
    with pytest.raises(error, match=message):
        enhkit.load(Subtracting()).enhance(np.ones(1600), 16000, **{k: v for k, v in inputs.items() if v is not None})


def test_an_input_may_be_a_list_of_samples(noise):
    x = noise(160)
    assert not enhkit.load(Subtracting()).enhance(x, 16000, far_end=x.tolist(), enrolment=x.tolist()).any()


def test_groups_and_lists_say_how_they_take_inputs(noise):
    model, x = enhkit.load(Subtracting()), noise(160)
    with pytest.raises(InputError, match="takes far_end by stream"):
        model.streams(16000, enrolment=x).push({"a": x}, far_end=x)
    with pytest.raises(InputError, match="takes blocks by stream"):
        model.streams(16000, enrolment=x).push(x, far_end={"a": x})
    with pytest.raises(InputError, match="enrolment must be a list"):
        model.enhance_many([x], 16000, far_end=[x], enrolment=None)


def test_beamforming_refuses_a_model_with_inputs():
    with pytest.raises(ConfigError, match="takes far_end, enrolment, which beamforming cannot pass on"):
        beamform_blocks([], 16000, enhkit.load(Subtracting()))


def test_a_stream_says_where_each_input_belongs(noise):
    model, x = enhkit.load(Subtracting()), noise(160)
    with pytest.raises(ConfigError, match="needs the input enrolment"):
        model.stream(16000)
    with pytest.raises(ConfigError, match="far_end is aligned"):
        model.stream(16000, enrolment=x, far_end=x)
    stream = model.stream(16000, enrolment=np.ones(9))
    with pytest.raises(ConfigError, match="needs the input far_end"):
        stream.push(x)
    with pytest.raises(ConfigError, match="enrolment is given once"):
        stream.push(x, far_end=x, enrolment=x)
    with pytest.raises(InputError, match="far_end must be one channel of 160 samples"):
        stream.push(x, far_end=x[1:])
    np.testing.assert_array_equal(stream.push(x, far_end=x / 2), x / 2)


@pytest.mark.parametrize("rate", [16000, 48000])
@pytest.mark.parametrize("channels", [1, 3])
def test_channels_that_the_model_makes_stand_for_its_reference(noise, snr, rate, channels):
    class Panning(enhkit.Engine):
        traits = enhkit.Traits(16000, 160, 0, 50, True, 1, channels > 1, channels - 1, out_channels=2)

        def start(self):
            return lambda signals: np.outer([1, 0.5], signals[-1])[None]

    x = noise(5000, channels)
    assert snr(enhkit.load(Panning()).enhance(x, rate, 20), x[:, -1:] * np.float32([1, 0.55])) > 80


def test_a_sampler_follows_its_seed(noise, snr, tmp_path):
    class Drawing(enhkit.Sampler):
        causal = True

        def __init__(self, space, num_sources, seed: int = 0):
            super().__init__(space, num_sources, seed)
            self.head = MaskHead(space.size, space.size, num_sources)

        def forward(self, frames, lengths=None, state=None):
            return enhkit.Separation(apply_masks(frames + self.noise(frames, state), self.head(magnitude(frames))))

    enhkit.register("separator", "drawing", Drawing)
    enhkit.save_model(enhkit.build_model({"separator": "drawing"}), tmp_path)
    model, x = enhkit.load(tmp_path), noise(4000)
    stream, first = model.stream(16000), model.enhance(x, 16000)
    assert snr(np.r_[stream.push(x[:999]), stream.push(x[999:]), stream.flush()], first) > 90
    assert snr(enhkit.load(tmp_path, ["separator.seed=1"]).enhance(x, 16000), first) < 10


def test_the_stream_command_reads_its_inputs_in_step(folder, noise, snr, tmp_path, monkeypatch, capsysbinary):
    x, far_end, enrolment = (noise(4000, 2) * 2**15).astype("<i2"), noise(4000), noise(3000)
    command = ["stream", "--rate", "8000", "--channels", "2", "--model", str(folder)]
    for name, samples in {"far_end": far_end, "enrolment": enrolment}.items():
        write_audio(tmp_path / f"{name}.wav", samples, RATE)
        command += ["--with", f"{name}={tmp_path / name}.wav"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(x.tobytes())))
    with pytest.raises(SystemExit) as stopped:
        main(command)
    assert not stopped.value.code
    result = np.frombuffer(capsysbinary.readouterr().out, "<i2").reshape(-1, 2)
    assert snr(result / 2**15, enhkit.load(folder).enhance(x / 2**15, RATE, far_end=far_end, enrolment=enrolment)) > 50
