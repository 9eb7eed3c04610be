import numpy as np
import pytest
import soundfile

import enhkit
from enhkit import ConfigError, Part

RATE = 8000


def write(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, "FLOAT" if path.suffix.lower() == ".wav" else "PCM_24")
    return path


def ramp(size, offset=0.0):
    """Each sample tells its own position."""
    return (np.arange(size) / 2**17 + offset).astype("f4")


def build(name="folders", training=True, model=None, **options):
    return Part({"name": name, **options}, "data.train").build("dataset", rate=RATE, model=model, training=training)


def items(dataset):
    return [dataset.item(index, np.random.default_rng(index)) for index in range(len(dataset))]


def pairs(root, **sizes):
    for name, size in sizes.items():
        write(root / f"noisy/{name}.wav", ramp(size, 0.25))
        write(root / f"clean/{name}.flac", ramp(size))
    return root


def test_files_pair_by_name_and_crops_stay_aligned(tmp_path):
    pairs(tmp_path, **{"long": 24_000, "a folder/short.take 2": 100})
    (tmp_path / "noisy/._long.wav").write_bytes(b"left by macOS")
    (tmp_path / "clean/notes.txt").write_text("no audio")
    dataset = build(path=tmp_path, seconds=1)
    assert [dataset.item_id(index) for index in range(len(dataset))] == ["a folder/short.take 2", *["long"] * 3]
    assert [item["mixture"].shape for item in items(dataset)] == [(100,), (8000,), (8000,), (8000,)]
    assert len({item["mixture"][0] for item in items(dataset)}) == 4
    for item in items(dataset):
        np.testing.assert_allclose(item["mixture"], item["references"][0] + 0.25, atol=1e-6)


@pytest.mark.parametrize("size", [1, 7999, 8000, 8001, 30_001])
def test_validation_covers_each_sample_once(tmp_path, size):
    dataset = build(path=pairs(tmp_path, a=size), seconds=1, training=False)
    pieces = [item["references"][0] for item in items(dataset)]
    assert max(map(len, pieces)) <= 8000
    np.testing.assert_allclose(np.concatenate(pieces), ramp(size), atol=1e-6)
    assert build(path=tmp_path, seconds=None).sizes == [size]


@pytest.mark.parametrize("rate", [4000, 11_025, 44_100])
@pytest.mark.parametrize("training", [True, False])
def test_other_rates_are_converted(tmp_path, rate, training):
    tone = 0.5 * np.sin(2 * np.pi * 500 * np.arange(int(1.77 * rate)) / rate)
    for folder in ("noisy", "clean"):
        write(tmp_path / folder / "a.wav", tone, rate)
    for item in items(build(path=tmp_path, seconds=0.3, training=training)):
        size = len(item["mixture"])
        assert size == 2400 if training else abs(size - 2360) <= 2
        assert np.abs(np.fft.rfft(item["mixture"], RATE)).argmax() == 500


def test_every_offender_is_listed_at_once(tmp_path):
    pairs(tmp_path, fine=50, alone=50, rate=50, length=50, broken=50, twice=50)
    (tmp_path / "clean/alone.flac").rename(tmp_path / "clean/stray.flac")
    write(tmp_path / "clean/rate.flac", ramp(50), 16000)
    write(tmp_path / "clean/length.flac", ramp(51))
    write(tmp_path / "noisy/twice.flac", ramp(50))
    (tmp_path / "noisy/broken.wav").write_text("no audio")
    with pytest.raises(ConfigError) as error:
        build(path=tmp_path)
    message = str(error.value).replace(f"{tmp_path}/", "")
    assert message.startswith("data.train: 6 problem(s)") and "fine" not in message
    for line in (
        "alone: missing from clean",
        "stray: missing from noisy",
        "rate: the rates differ: 8000 Hz in noisy, 16000 Hz in clean",
        "length: the lengths differ: 50 samples in noisy, 51 samples in clean",
        "noisy/broken.wav: not audio",
        "have the same id, twice",
    ):
        assert line in message


def test_sources_noises_and_dereverberated_signals_are_found_in_order(tmp_path):
    folders = ["Mix", *(f"s{number}" for number in range(1, 12)), "noise1", "dereverb1", "noise"]
    for place, folder in enumerate(folders):
        write(tmp_path / folder / "a.wav", np.full(9, place / 16))
    item = items(build(path=tmp_path))[0]
    assert {name: (16 * value[..., 0]).tolist() for name, value in item.items()} == {
        "mixture": 0,
        "references": list(range(1, 12)),
        "noises": [12],
        "dereverberated": [13],
    }
    (tmp_path / "s2").rename(tmp_path / "elsewhere")
    with pytest.raises(ConfigError, match="s3 but no s2"):
        build(path=tmp_path)


def test_named_folders_patterns_and_several_paths(tmp_path):
    for root in ("one", "two"):
        write(tmp_path / root / "in/book_snr5_fileid_1.wav", ramp(9, 0.5))
        write(tmp_path / root / "out/clean_fileid_1.wav", ramp(9))
    dataset = build(path=[tmp_path / "one", tmp_path / "two"], mixture="in", references="out", match=r"fileid_\d+")
    assert len({dataset.item_id(0), dataset.item_id(1)}) == 2
    assert len(build(mixture=tmp_path / "one/in", references=tmp_path / "two/out", match=r"_(\d+)$")) == 1
    with pytest.raises(ConfigError, match="needs one folder of mixtures, noisy/ or mix/, and holds in, out"):
        build(path=tmp_path / "one")


def test_channels(tmp_path):
    write(tmp_path / "noisy/a.wav", np.tile([0.0, 0.25, 0.5], (9, 1)))
    write(tmp_path / "noisy/b.wav", np.tile([0.0, 0.25], (9, 1)))
    for name in "ab":
        write(tmp_path / f"clean/{name}.wav", ramp(9))
    with pytest.raises(ConfigError, match="b.wav: it gives 2 channel.* most give 3"):
        build(path=tmp_path)
    with pytest.raises(ConfigError, match="b.wav: it has 2 channel.* 3 are needed"):
        build(path=tmp_path, channels=[2])
    for item in items(build(path=tmp_path, channels=[1, 0])):
        assert item["mixture"][:, 0].tolist() == [0.25, 0] and item["references"].shape == (1, 9)
    model = enhkit.build_model({"separator": {"name": "rnn", "hidden": 2}, "ref_channel": 1})
    for item in items(build(path=tmp_path, model=model)):
        assert item["mixture"].tolist() == [0.25] * 9


@pytest.fixture
def directory(tmp_path):
    """As an editor on Windows saves it, with the tables in different orders."""
    pairs(tmp_path / "my audio", a=8000, b=16_000)
    noisy, clean = tmp_path / "my audio/noisy", tmp_path / "my audio/clean"
    (tmp_path / "wav.scp").write_bytes(f"\ufeffa {noisy}/a.wav\r\n\r\nb\t{noisy}/b.wav \r\n".encode())
    (tmp_path / "spk1.scp").write_text(f"b {clean}/b.flac\na {clean}/a.flac")
    return tmp_path


def test_a_kaldi_directory_equals_the_same_folders(directory):
    np.testing.assert_equal(items(build("kaldi", path=directory)), items(build(path=directory / "my audio")))


def test_segments_cut_every_table_that_lists_recordings(directory):
    (directory / "segments").write_text("u1 b 0.5 1.0\nu2 b 1.5 2.2\n")
    for name in ("u1", "u2"):
        write(directory / f"{name}.wav", np.full(4000, 0.5))
    (directory / "noise1.scp").write_text("u1 u1.wav\nu2 u2.wav\n")
    first, second = items(build("kaldi", path=directory))
    np.testing.assert_allclose(first["references"][0], ramp(16_000)[4000:8000], atol=1e-6)
    np.testing.assert_allclose(second["mixture"], ramp(16_000, 0.25)[12_000:])
    assert first["noises"].tolist() == [[0.5] * 4000]
    (directory / "segments").write_text("u1 c 0.5 1.0\nu2 a 0.5 9\n")
    with pytest.raises(ConfigError, match=r"(?s)u1: its recording c is missing.*u2: the segment runs from 0.5 to 9 s"):
        build("kaldi", path=directory)


def test_commands_run_only_when_allowed(directory):
    clean, sign = directory / "my audio/clean", directory / "ran"
    (directory / "spk1.scp").write_text(f"a touch {sign}; cat '{clean}/a.flac' |\nb {clean}/b.flac\n")
    with pytest.raises(ConfigError, match="spk1.scp, line 1: .*allow_pipes"):
        build("kaldi", path=directory)
    assert not sign.exists()
    np.testing.assert_allclose(items(build("kaldi", path=directory, allow_pipes=True))[0]["references"][0], ramp(8000))


def test_a_segment_reads_its_own_channel(tmp_path):
    write(tmp_path / "call.wav", np.tile([0.25, 0.5], (8000, 1)))
    write(tmp_path / "clean.wav", ramp(8000))
    (tmp_path / "wav.scp").write_text("r call.wav")
    (tmp_path / "spk1.scp").write_text("r clean.wav")
    (tmp_path / "segments").write_text("a r 0 0.5 1\nb r 0.5 1 0\n")
    assert [set(item["mixture"]) for item in items(build("kaldi", path=tmp_path))] == [{0.5}, {0.25}]
    (tmp_path / "segments").write_text("a r 0 0.5 2\n")
    with pytest.raises(ConfigError, match="a: the segment is on channel 2"):
        build("kaldi", path=tmp_path)


def test_several_files_on_a_line_are_channels_and_never_sources(tmp_path):
    for name, value in ("a", 0.25), ("b", 0.5):
        write(tmp_path / f"{name}.wav", np.full(9, value))
    (tmp_path / "wav.scp").write_text("r b.wav a.wav")
    (tmp_path / "spk1.scp").write_text("r a.wav b.wav")
    assert items(build("kaldi", path=tmp_path))[0]["mixture"][:, 0].tolist() == [0.5, 0.25]
    (tmp_path / "wav.scp").write_text("r b.wav")
    with pytest.raises(ConfigError, match="give each source a table of its own"):
        build("kaldi", path=tmp_path)


def test_folder_names_have_any_letter_case(tmp_path):
    write(tmp_path / "Noisy/a.wav", np.full(9, 0.5))
    write(tmp_path / "Clean/a.wav", np.full(9, 0.25))
    item = Part({"name": "folders", "path": tmp_path}).build("dataset", rate=RATE).item(0, np.random.default_rng(0))
    assert (item["mixture"].tolist(), item["references"].tolist()) == ([0.5] * 9, [[0.25] * 9])
