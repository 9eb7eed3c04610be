"""Many streams and clips at once: each result is that of the stream or the clip alone."""

import shutil

import numpy as np
import pytest
import torch
from torch import nn

import enhkit
from enhkit import ConfigError, InputError
from enhkit.audio import AudioWarning
from enhkit.dsp import apply_masks, magnitude
from enhkit.export import export_onnx
from enhkit.inference import OnnxSession, onnx_engine, torch_engine
from enhkit.layers import RNN, MaskHead

RATE = 8000
SMALL = {"rate": RATE, "encoder": {"window": 64, "hop": 32}}


class Listening(enhkit.Separator):
    """Both kinds of input, and a speech probability."""

    causal = True
    inputs = {"far_end": enhkit.Input("aligned"), "enrolment": enhkit.Input("once")}

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.rnn = RNN(2 * space.size, 8, cell="gru")
        self.voice = nn.Linear(space.size, 8)
        self.head = MaskHead(8, space.size, num_sources)
        self.outputs["speech_probability"] = enhkit.Output(bounds=(0, 1))

    def forward(self, frames, lengths, state, far_end, enrolment):
        hidden = self.rnn(torch.cat([magnitude(frames), magnitude(far_end)], -1), lengths, state)
        hidden = hidden + self.voice(enrolment)[:, None]
        probability = hidden[:, None, :, :1].sigmoid()
        return enhkit.Separation(apply_masks(frames, self.head(hidden)), {"speech_probability": probability})


class BatchLast(enhkit.MaskSeparator):
    causal = True

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.gru = nn.GRU(space.size, 8, 2, batch_first=True)
        self.head = self.mask_head(8)

    def masks(self, frames, lengths, state):
        hidden, memory = self.gru(magnitude(frames), state and state.read((2, len(frames), 8), frames.real))
        if state:
            state.write(memory)
        return self.head(hidden)


def build(separator):
    enhkit.register("separator", separator.__name__, separator)
    return enhkit.build_model(SMALL | {"separator": separator.__name__}).eval()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("listening"), build(Listening)
    enhkit.save_model(module, folder)
    export_onnx(module, folder / "model.onnx")
    export_onnx(module, folder / "streams.onnx", streams=True)
    return folder


@pytest.fixture(params=["onnxruntime", "torch"])
def engine(request):
    return [f"engine={request.param}"]


@pytest.fixture
def shared_calls(monkeypatch):
    """How many signals each shared call has had."""
    sizes = []

    def count(module, name):
        function = getattr(module, name)

        def counted(*arguments):
            results = function(*arguments)
            sizes.append(len(results))
            return results

        monkeypatch.setattr(module, name, counted)

    count(onnx_engine, "run_streams")
    count(torch_engine, "split_state")
    return sizes


def assert_each_as_alone(model, rate, noise, snr, informed=False):
    """Five streams, two of them stereo, join and leave at different times, with blocks of any size."""
    generator = np.random.default_rng(rate)
    group, alone, results = model.streams(rate, 30), {}, {key: ([], []) for key in range(5)}
    for step in range(24):
        present = [key for key in results if 2 * key <= step <= 15 + 2 * key and generator.random() < 0.9]
        sizes = generator.integers(2.2 * model.traits.hop * rate / model.rate, size=5)
        blocks = {key: noise(sizes[key], 2) if key % 2 else noise(sizes[key]) for key in present}
        aligned = {"far_end": {key: noise(sizes[key]) for key in present}} if informed else {}
        for key in blocks.keys() - alone.keys():
            once = {"enrolment": noise(999).cumsum() if key % 2 else noise(999)} if informed else {}
            alone[key] = model.stream(rate, 30, **once)
            if informed:
                group.add(key, **once)
        for key, samples in group.push(blocks, **aligned).items():
            results[key][0].append(samples)
            results[key][1].append(alone[key].push(blocks[key], **{name: x[key] for name, x in aligned.items()}))
            assert samples.shape == results[key][1][-1].shape
            assert group.speech_probability(key) == pytest.approx(alone[key].speech_probability, abs=1e-4)
    for key, (together, apart) in results.items():
        assert snr(np.concatenate([*together, group.flush(key)]), np.concatenate([*apart, alone[key].flush()])) > 80
    assert len(group) == 0


@pytest.mark.parametrize("rate", [16000, 44100])
def test_the_denoisers_streams_share_calls(engine, rate, noise, snr, shared_calls):
    assert_each_as_alone(enhkit.load("denoise", engine), rate, noise, snr)
    assert max(shared_calls) >= 5


def test_streams_with_inputs_share_calls(folder, engine, noise, snr, shared_calls):
    assert_each_as_alone(enhkit.load(folder, engine), RATE, noise, snr, informed=True)
    assert max(shared_calls) >= 5


def test_the_graph_for_many_runs_alone_too(folder, noise, snr, shared_calls):
    assert_each_as_alone(enhkit.load(folder / "streams.onnx"), RATE, noise, snr, informed=True)
    assert max(shared_calls) >= 5


def test_state_that_is_not_batch_first_gets_a_call_for_each_stream(noise, snr, shared_calls):
    assert_each_as_alone(enhkit.load(build(BatchLast)), RATE, noise, snr)
    assert not shared_calls


def test_another_models_graph_for_many_is_not_used(folder, tmp_path, noise, snr, shared_calls):
    copied = shutil.copytree(enhkit.registry.get_registry().load("bundled", "denoise"), tmp_path / "model")
    shutil.copy(folder / "streams.onnx", copied)
    with pytest.warns(UserWarning, match="does not match model.onnx"):
        assert_each_as_alone(enhkit.load(copied), 16000, noise, snr)
    assert not shared_calls


def test_a_lone_streams_hops_run_on_the_graph_for_many_and_keep_their_state(folder, noise, snr, monkeypatch):
    batch_axes = []
    run = OnnxSession.run_with_iobinding

    def noting(session, binding):
        batch_axes.append(session.get_inputs()[0].shape[0])
        run(session, binding)

    monkeypatch.setattr(OnnxSession, "run_with_iobinding", noting)
    model = enhkit.load(folder)
    x, far_end, enrolment = noise(3, 640)
    stream = model.stream(RATE, enrolment=enrolment)
    spans = [slice(0, 32), slice(32, 320), slice(320, 352), slice(352, 640)]
    pieces = [stream.push(x[span], far_end=far_end[span]) for span in spans]
    assert batch_axes == ["streams", "streams"]
    whole = model.enhance(x, RATE, far_end=far_end, enrolment=enrolment)
    assert snr(np.concatenate([*pieces, stream.flush()]), whole) > 90


def test_the_speech_probability_is_the_modules_for_the_latest_hop(folder, engine, noise):
    model, (x, far_end, enrolment) = enhkit.load(folder, engine), noise(3, 640)
    inputs = {"far_end": torch.from_numpy(far_end)[None], "enrolment": torch.from_numpy(enrolment)[None]}
    expected = model.module.analyse(torch.from_numpy(x)[None], **inputs).extras["speech_probability"].flatten().tolist()
    stream = model.stream(RATE, enrolment=enrolment)
    assert stream.speech_probability == 0
    for start, stop in [(0, 32), (32, 70), (70, 80), (80, 640)]:
        stream.process(x[start:stop], far_end=far_end[start:stop])
        assert stream.speech_probability == pytest.approx(expected[stop // 32 - 1], abs=1e-5)
    assert enhkit.load(build(BatchLast)).stream(RATE).speech_probability is None


def test_a_refused_block_is_named_and_moves_no_stream(model_of):
    group, ones = model_of(lambda mixture: mixture).streams(16000), np.ones(200)
    with pytest.raises(InputError, match="the stream 'b': .* NaN"):
        group.push({"a": ones, "b": ones * np.nan})
    assert len(group) == 0
    assert len(group.push({"a": ones})["a"]) == 160 and "a" in group and len(group.flush("a")) == 40
    with pytest.raises(ConfigError, match="no stream 'a'"):
        group.flush("a")


def test_a_stream_that_overflows_costs_the_others_nothing(model_of):
    group, ones = model_of(lambda mixture: np.where(mixture > 1, np.nan, mixture)).streams(16000), np.ones(160)
    with pytest.warns(AudioWarning, match="'loud' begins anew"):
        results = group.push({"loud": 2 * ones, "soft": ones})
    assert not results["loud"].any() and results["soft"].all()
    assert group.push({"loud": ones})["loud"].all()


@pytest.mark.parametrize("rate", [16000, 22050])
@pytest.mark.parametrize("kind", ["threads", "graph", "causal", "non-causal"])
def test_each_clip_comes_out_as_it_does_alone(kind, rate, noise):
    if kind in ("threads", "graph"):
        model = enhkit.load("denoise", workers=3 if kind == "threads" else 1)
    else:
        separator = {"name": "rnn", "hidden": 8, "causal": kind == "causal"}
        model = enhkit.load(enhkit.build_model({"separator": separator}).eval(), chunk_seconds=0.5)
    clips = [noise(size) for size in [1, 20000, *range(3000, 300, -150)]] + [noise(999, 2)]
    results = model.enhance_many([*clips, np.zeros(0, np.int16), torch.zeros(500)], rate)
    for clip, result in zip(clips, results, strict=False):
        np.testing.assert_allclose(result, model.enhance(clip, rate), atol=3e-6, strict=True)
    assert results[-2].dtype == np.int16 and torch.equal(results[-1], torch.zeros(500))
    assert model.enhance_many([], rate) == []
    with pytest.raises(InputError, match="clip 1: .* NaN"):
        model.enhance_many([clips[0], np.full(9, np.nan)], rate)


def test_each_clip_has_its_own_inputs(folder, engine, noise, snr):
    model, sizes = enhkit.load(folder, engine), [900, 333]
    clips, far_ends = [noise(size) for size in sizes], [noise(size) for size in sizes]
    enrolments = [noise(500), noise(700).cumsum()]
    for index, result in enumerate(model.enhance_many(clips, RATE, far_end=far_ends, enrolment=enrolments)):
        assert snr(result, model.enhance(clips[index], RATE, far_end=far_ends[index], enrolment=enrolments[index])) > 80
    with pytest.raises(InputError, match="enrolment must be a list with one signal for each of the 2 clips"):
        model.enhance_many(clips, RATE, far_end=far_ends, enrolment=enrolments[0])
