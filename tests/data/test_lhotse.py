"""Manifests written by Lhotse itself, and the audio that Lhotse loads from them."""

import json

import numpy as np
import pytest

from enhkit import ConfigError, Part


@pytest.fixture(scope="module")
def lhotse():
    return pytest.importorskip("lhotse")


@pytest.fixture
def recording(lhotse, tmp_path, write):
    def recording(name, channels=1, size=32000, key=None):
        samples = np.random.default_rng(list(name.encode())).uniform(-1, 1, (size, channels))
        return lhotse.Recording.from_file(write(tmp_path / f"{name}.wav", samples), key or name)

    return recording


def items(model=None, **options):
    dataset = Part({"name": "lhotse", "seconds": None, **options}).build("dataset", rate=16000, model=model)
    return {dataset.item_id(index): dataset.item(index, np.random.default_rng(0)) for index in range(len(dataset))}


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz", ".json"])
def test_cuts_with_custom_recordings(lhotse, recording, tmp_path, model_with, suffix):
    whole = recording("noisy").to_cut()
    whole.target_recording = recording("clean")
    whole.far_end = recording("far")
    whole.enrolment_recording = recording("voice", size=5000)
    cuts = lhotse.CutSet.from_cuts([whole]).cut_into_windows(0.75).to_eager()
    cuts.to_file(tmp_path / f"cuts{suffix}")
    found = items(model_with(far_end="aligned", enrolment="once"), path=tmp_path / f"cuts{suffix}")
    assert len(found) == len(cuts) == 3
    for cut in cuts:
        np.testing.assert_array_equal(found[cut.id]["mixture"], cut.load_audio()[0])
        np.testing.assert_array_equal(found[cut.id]["references"], cut.load_target_recording())
        np.testing.assert_array_equal(found[cut.id]["far_end"], cut.load_far_end()[0])
        np.testing.assert_array_equal(found[cut.id]["enrolment"], whole.enrolment_recording.load_audio()[0])


def test_manifests_of_recordings_pair_by_id(lhotse, recording, tmp_path):
    sets = {}
    for name, keys in ("mix", "ab"), ("one", "ba"), ("two", "ab"):
        sets[name] = lhotse.RecordingSet.from_recordings(recording(name + key, key=key) for key in keys)
        sets[name].to_file(tmp_path / f"{name}.jsonl.gz")
    found = items(path=tmp_path / "mix.jsonl.gz", references=["one.jsonl.gz", str(tmp_path / "two.jsonl.gz")])
    for key in "ab":
        np.testing.assert_array_equal(found[key]["references"], [sets[n][key].load_audio()[0] for n in ("one", "two")])


def test_channels_in_one_file_and_in_several(lhotse, recording, tmp_path):
    sources = [
        lhotse.AudioSource("file", channels, recording(name, len(channels)).sources[0].source)
        for name, channels in (("pair", [0, 1]), ("single", [2]))
    ]
    array = lhotse.Recording("array", sources, 16000, 32000, 2.0)
    for cut in lhotse.MultiCut("c", 0.5, 1, [1, 2], recording=array), lhotse.MonoCut("c", 0.5, 1, 1, recording=array):
        lhotse.CutSet.from_cuts([cut]).to_file(tmp_path / "cuts.jsonl")
        np.testing.assert_array_equal(items(path=tmp_path / "cuts.jsonl")["c"]["mixture"], cut.load_audio().squeeze())


def test_what_cannot_be_read_as_lhotse_would_is_refused(lhotse, recording, tmp_path):
    cut = recording("a").to_cut()
    lhotse.CutSet.from_cuts([cut.perturb_speed(1.1), cut.pad(3), cut.resample(8000)]).to_file(tmp_path / "cuts.jsonl")
    with pytest.raises(ConfigError, match=r"(?s)2 problem.*transform Speed is not applied.*'MixedCut' is not read"):
        items(path=tmp_path / "cuts.jsonl")


def test_commands_run_only_when_allowed(tmp_path, write):
    command = f"touch '{tmp_path}/ran'; cat '{write(tmp_path / 'a.wav', np.full(9, 0.5))}'"
    entry = {"id": "a", "sources": [{"type": "command", "channels": [0], "source": command}]}
    (tmp_path / "a.jsonl").write_text(json.dumps(entry))
    with pytest.raises(ConfigError, match="shell command.*allow_pipes"):
        items(path=tmp_path / "a.jsonl")
    assert not (tmp_path / "ran").exists()
    assert items(path=tmp_path / "a.jsonl", allow_pipes=True)["a"]["mixture"].tolist() == [0.5] * 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ('\n{"id": "a", "sour', "line 2: this is not JSON"),
        ('{"id": "a", "recording_id": "r", "start": 0}', "line 1: expected a Lhotse cut or recording"),
        ('{"id": "a", "sources": []}\n{"id": "a", "sources": []}', "line 2: the id a is repeated"),
        ('{"id": "a", "sources": [3]}', "a: not as Lhotse writes it"),
        ('{"id": "a", "sources": [{"type": "url", "source": "x"}]}', "type url is not read"),
    ],
)
def test_a_bad_manifest_names_its_fault(tmp_path, text, message):
    (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(ConfigError, match=message):
        items(path=tmp_path / "a.jsonl")
