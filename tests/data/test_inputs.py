import numpy as np
import pytest
import torch
from scipy.signal import correlate

from enhkit import Batch, ConfigError, Part
from enhkit.data import Aligned, Needs, Track


def ramp(size, offset=0.0):
    """Each sample tells its own position."""
    return (np.arange(size) / 2**17 + offset).astype("f4")


def items(name="folders", given=None, **options):
    dataset = Part({"name": name, **options}, "data.train").build("dataset", rate=16000, **given or {})
    return [dataset.item(index, np.random.default_rng(index)) for index in range(len(dataset))]


@pytest.fixture
def calls(tmp_path, write):
    """Two recordings, as folders and as tables. The enrolments have lengths and a rate of their own."""
    for key, size in ("a", 8000), ("b", 40000):
        for folder, offset in ("noisy", 0.5), ("clean", 0), ("Far_End", 0.25):
            write(tmp_path / folder / f"{key}.wav", ramp(size, offset))
        write(tmp_path / f"enrolment/{key}.wav", ramp(size // 2 + 5), 8000)
    write(tmp_path / "enrolment/spare.wav", ramp(9))
    for table, folder in ("wav", "noisy"), ("spk1", "clean"), ("far_end", "Far_End"), ("enrolment", "enrolment"):
        (tmp_path / f"{table}.scp").write_text(f"a {folder}/a.wav\nb {folder}/b.wav\n")
    return tmp_path


@pytest.mark.parametrize("layout", ["folders", "kaldi"])
def test_an_aligned_input_is_cut_with_the_mixture_and_a_once_input_is_whole(calls, model_with, layout):
    model = model_with(far_end="aligned", enrolment="once")
    found = items(layout, {"model": model}, path=calls, seconds=1)
    assert [len(item["enrolment"]) for item in found] == [8010, 40010, 40010]
    for item in found:
        np.testing.assert_allclose(item["far_end"], item["mixture"] - 0.25, atol=1e-6)
    assert model(Batch.collate(found)).loss.isfinite().all()


def test_offending_inputs_are_named_together(calls, model_with, write):
    write(calls / "Far_End/a.wav", ramp(7000))
    (calls / "enrolment/b.wav").unlink()
    with pytest.raises(
        ConfigError, match=r"(?s)a: the lengths differ.*7000 samples in \S+Far_End.*b: missing from \S+enrolment"
    ):
        items(given={"model": model_with(far_end="aligned", enrolment="once")}, path=calls)


@pytest.mark.parametrize("layout", ["folders", "kaldi"])
def test_training_names_an_input_that_the_corpus_lacks(calls, model_with, cli, layout):
    model_with(loopback="aligned")
    (calls / "train.yaml").write_text(f"model: {{separator: listener}}\ndata: {{train: {{name: {layout}}}}}")
    status, _, error = cli("train", calls / "train.yaml", "-o", calls / "exp", f"data.train.path={calls}")
    assert status == 2 and "loopback/" in error and "loopback.scp" in error


def test_inputs_may_lie_under_other_names(calls, model_with):
    given = {"model": model_with(loopback="aligned")}
    assert "loopback" in items(given=given, path=calls, inputs={"loopback": "Far_End"})[0]
    assert "loopback" in items("kaldi", given, path=calls, inputs={"loopback": "far_end.scp"})[0]
    with pytest.raises(ConfigError, match="inputs.lopback: the model has no such input. Did you mean 'loopback'"):
        items(given=given, path=calls, inputs={"lopback": "Far_End"})


def test_segments_cut_aligned_inputs_and_never_once_inputs(calls, model_with):
    (calls / "segments").write_text("u b 1 1.5\n")
    (item,) = items("kaldi", {"model": model_with(far_end="aligned", enrolment="once")}, path=calls)
    np.testing.assert_array_equal(item["far_end"], ramp(40000, 0.25)[16000:24000])
    assert len(item["enrolment"]) == 40010


def test_a_plain_folder_serves_a_task_that_needs_no_references(tmp_path, write):
    write(tmp_path / "monday/a.wav", ramp(4000), 8000)
    write(tmp_path / "b.flac", np.zeros((4410, 1)), 44100)
    found = items(given={"needed": {"mixture": ""}}, path=tmp_path)
    assert [{name: value.shape for name, value in item.items()} for item in found] == [
        {"mixture": (1600,)},
        {"mixture": (8000,)},
    ]
    with pytest.raises(ConfigError, match="needs one folder of mixtures"):
        items(path=tmp_path)


def test_references_keep_the_channels_that_the_model_gives(tmp_path, write):
    def build(reference_channels, **options):
        mixture = write(tmp_path / "mixture.wav", np.tile([0.1, 0.2, 0.3], (9, 1)))
        reference = write(tmp_path / "reference.wav", np.tile([0.5, 0.25, 0.125][:reference_channels], (9, 1)))
        group = {"mixture": [Track("noisy", {"a": mixture})], "references": [Track("clean", {"a": reference})]}
        dataset = Aligned([group], 16000, None, options.get("channels"), None, True, Needs(out_channels=2))
        return dataset.item(0, np.random.default_rng(0))["references"][..., 0].tolist()

    assert build(2) == build(2, channels=[0, 2]) == [[0.5, 0.25]]
    assert build(3, channels=[2, 0]) == [[0.125, 0.5]]
    with pytest.raises(ConfigError, match=r"reference.wav: it has 1 channel\(s\), and the model gives 2"):
        build(1)


def tones(signals):
    """The strongest frequency, in hundreds of Hz."""
    return (torch.fft.rfft(signals, 16000).abs().argmax(-1) / 100).round()


@pytest.mark.parametrize("clips", [1, 2])
def test_an_enrolment_is_other_speech_of_the_wanted_talker(mixed, model_with, write, tmp_path, clips):
    """Speaker n says a tone of n kHz and then one 100 Hz higher, in one file or in two."""
    for speaker in (1, 2, 3):
        halves = np.sin(2 * np.pi / 16000 * np.outer([1000 * speaker, 1000 * speaker + 100], np.arange(12000)))
        for number, clip in enumerate(halves.reshape(clips, -1)):
            write(tmp_path / f"{speaker}/{number}.wav", clip)
    augment = {"enrolment": {"seconds": [0.3, 0.6]}}
    batch = mixed(range(12), model_with(enrolment="once"), speech=tmp_path, snr_db=[30, 30], augment=augment)
    wanted, enrolled, other = tones(batch["references"][:, 0]), tones(batch["enrolment"]), tones(batch["noises"][:, 0])
    assert batch["references"].shape == (12, 1, 16000)
    assert ((wanted - enrolled).abs() == 1).all() and ((wanted - other).abs() > 5).all()
    assert 4800 <= batch.lengths("enrolment").min() < batch.lengths("enrolment").max() <= 9600
    torch.testing.assert_close(batch["mixture"], (batch["references"] + batch["noises"])[:, 0])


def test_an_absent_talker_has_a_silent_reference_and_an_enrolment(mixed, model_with):
    augment = {"enrolment": {"absent": 1, "noisy": 1}, "clipping": 0.5, "speed": [0.9, 1.1]}
    batch = mixed(model=model_with(enrolment="once"), augment=augment, simulated_rooms={}, target="early")
    assert not batch["references"].any() and batch["enrolment"].any(-1).all() and batch["mixture"].any(-1).all()


def test_the_far_end_comes_in_three_scenarios(mixed, model_with):
    batch = mixed(range(150), model_with(far_end="aligned"), seconds=0.2, augment={"far_end": {"near_only": 0.3}})
    near, far = batch["references"][:, 0].any(-1), batch["far_end"].any(-1)
    assert (near | far).all()
    assert (~near).float().mean() == pytest.approx(0.2, abs=0.08)
    assert (~far).float().mean() == pytest.approx(0.3, abs=0.09)


@pytest.mark.parametrize("distortion", [0, 1])
def test_an_echo_has_its_delay_level_and_distortion(mixed, model_with, write, tmp_path, distortion):
    for speaker in range(2):
        write(tmp_path / f"{speaker}.wav", np.random.default_rng(speaker).uniform(-1, 1, 20000))
    far_end = {"far_only": 0, "near_only": 0, "ser_db": [-6, -6], "delay_seconds": [0.05, 0.05]}
    far_end |= {"distortion": distortion, "distance": [0.1, 0.1], "rt60": [0.05, 0.05]}
    options = {"speech": tmp_path, "augment": {"far_end": far_end, "no_noise": 1}}
    batch = mixed(range(4), model_with(far_end="aligned"), **options)
    for near, far, mixture in zip(*(batch[name].numpy() for name in ("references", "far_end", "mixture")), strict=True):
        echo = mixture - near[0]
        assert 20 * np.log10(near.std() / echo.std()) == pytest.approx(-6, abs=0.05)
        assert correlate(echo, far).argmax() - 15999 == 800 and np.abs(echo[:800]).max() < 1e-6
        past = np.lib.stride_tricks.sliding_window_view(far[:5000], 600)
        target = echo[1399:5800]
        linear_db = 10 * np.log10(np.square(target).sum() / np.linalg.lstsq(past, target, rcond=None)[1][0])
        assert (linear_db < 30) == distortion


def test_an_input_that_nothing_supplies_is_named(mixed, model_with):
    with pytest.raises(ConfigError, match="no augmentation supplies the model's input lips"):
        mixed(model=model_with(lips="aligned"))
