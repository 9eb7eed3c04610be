import csv
import pickle

import numpy as np
import pytest
import soundfile
import torch

import enhkit
from enhkit import Batch, Part
from enhkit.data import Mixing
from enhkit.data.pool import AudioPool, Picker

EVERYTHING = dict.fromkeys(["babble", "hiss", "hum", "clicks", "wind"], 0.15)
EVERYTHING |= {"speed": [0.8, 1.2], "noise_speed": [0.5, 2]}
EVERYTHING |= dict.fromkeys(
    ["second_noise", "rumble", "narrow_band", "resampled", "splices", "pauses", "dropouts"], 0.5
)
EVERYTHING |= {"room_tone": 0.5, "speech_eq_db": 6, "noise_eq_db": 12}


def write(path, samples, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)


@pytest.fixture
def folders(tmp_path):
    """Three speakers with a tone each, a short stereo noise at another rate, and a room whose sound arrives late."""
    for hz, seconds in (500, 0.2), (1000, 2), (2000, 8):
        write(tmp_path / f"speech/{hz}/a.wav", 0.5 * np.sin(2 * np.pi * hz / 16000 * np.arange(int(16000 * seconds))))
    write(tmp_path / "noise/n.flac", np.random.default_rng(0).uniform(-1, 1, (4410, 2)) * [0, 0.5], 44100)
    room = np.zeros(4000)
    room[[700, 2700]] = -0.8, 0.2
    write(tmp_path / "rir/r.wav", room)
    return {name: tmp_path / name for name in ("speech", "noise", "rir")}


def mixing(model=None, **options):
    return Part({"name": "mixing", "seconds": 0.5} | options).build("dataset", rate=16000, model=model)


def draw(dataset, seeds, device="cpu"):
    items = [dataset.item(0, np.random.default_rng(seed)) for seed in seeds]
    return dataset.finish(Batch.collate(items).to(device))


def decibels(x):
    return 10 * x.square().mean(-1).log10()


@pytest.mark.parametrize("talkers", [1, 2])
def test_snr_and_level_are_as_asked_under_all_augmentation(folders, talkers, device):
    dataset = mixing(**folders, talkers=talkers, snr_db=[7, 7], level_db=[-30, -30], augment=EVERYTHING)
    batch = draw(dataset, range(40), device)
    speech, noise = batch["references"].sum(1), batch["noises"][:, 0]
    assert set(batch) == dataset.fields
    torch.testing.assert_close(batch["mixture"], speech + noise)
    assert (decibels(speech) - decibels(noise) - 7).abs().max() < 0.01
    assert (decibels(batch["mixture"]) + 30).abs().max() < 0.01


def test_an_item_depends_on_its_generator_alone(folders):
    dataset = mixing(**folders, augment=EVERYTHING)
    together = draw(dataset, [1, 2, 3])["mixture"]
    torch.testing.assert_close(draw(pickle.loads(pickle.dumps(dataset)), [3])["mixture"][0], together[2])
    assert not torch.allclose(together[0], together[1])


def test_talkers_differ_and_keep_their_ratio(folders):
    references = draw(mixing(speech=folders["speech"], talkers=2, ratio_db=[4, 4]), range(20))["references"]
    tones = (torch.fft.rfft(references).abs().argmax(-1) / 250).round()
    assert (tones[:, 0] != tones[:, 1]).all()
    assert (decibels(references[:, 0]) - decibels(references[:, 1]) - 4).abs().max() < 0.01


def test_references_stay_aligned_to_the_direct_path(folders):
    model = enhkit.build_model({"separator": {"name": "rnn", "hidden": 4, "num_dereverb": 1}})
    dataset = mixing(model, **folders, reverb=1)
    dry = torch.from_numpy(dataset.item(0, np.random.default_rng(0))["speech"][0])
    batch = draw(dataset, [0])
    gain = batch["dereverberated"][0, 0].norm() / dry.norm()
    torch.testing.assert_close(batch["dereverberated"][0, 0], gain * dry, atol=1e-5, rtol=0)
    echo = torch.nn.functional.pad(dry, (2000, -2000))
    torch.testing.assert_close(batch["references"][0, 0], gain * (dry - 0.25 * echo), atol=1e-5, rtol=0)


def test_talkers_who_take_turns_hardly_overlap(folders):
    references = draw(mixing(speech=folders["speech"], talkers=2, augment={"turns": 1}), range(20))["references"]
    active = references.unflatten(-1, (-1, 40)).abs().amax(-1) > 1e-3
    assert active.any(-1).all() and active.all(1).float().mean() < 0.1


def test_silent_parts_are_exactly_silent(folders):
    assert not draw(mixing(**folders, augment={"no_speech": 1}), range(4))["references"].any()
    assert not draw(mixing(**folders, augment={"no_noise": 1}), range(4))["noises"].any()
    batch = draw(mixing(**folders, talkers=2, augment={"fewer_talkers": 1}), range(8))
    assert batch["references"].any(-1).sum(1).tolist() == [1] * 8


@pytest.mark.parametrize(("balance", "share"), [(0, 1 / 3), (1, 8 / 10.2)])
def test_balance_sets_how_often_a_long_speaker_is_drawn(folders, balance, share):
    pool, rng = AudioPool(folders["speech"], 16000), np.random.default_rng(0)
    picker = Picker(pool, balance)
    drawn = [pool.files[picker.any_clip(rng)].parent.name for _ in range(1000)]
    assert drawn.count("2000") / 1000 == pytest.approx(share, abs=0.05)


def test_folders_may_be_strings(folders):
    typed = Mixing(str(folders["speech"]), [str(folders["noise"])], str(folders["rir"]), seconds=0.5)
    assert torch.equal(draw(typed, range(4))["mixture"], draw(mixing(**folders), range(4))["mixture"])


def test_bad_files_are_all_named_and_changes_are_noticed(folders):
    write(folders["noise"] / "quiet.wav", np.zeros(100))
    with pytest.warns(UserWarning, match="silent.*quiet.wav"):
        mixing(**folders)
    for name in "a.wav", "b.wav":
        (folders["noise"] / name).write_text("not audio")
    with pytest.raises(enhkit.ConfigError, match=r"(?s)a\.wav.*b\.wav"):
        mixing(**folders)


def test_mix_writes_the_same_set_for_the_same_seed(cli, folders, tmp_path):
    arguments = ["mix", "--speech", folders["speech"], "--noise", folders["noise"], "--count", 3, "--seconds", 1]
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        assert cli(*arguments, "--seed", seed, "-o", tmp_path / name)[0] == 0
    a, b, c = ((tmp_path / name / "noisy/mix000002.wav").read_bytes() for name in "abc")
    assert a == b != c
    for row in csv.DictReader((tmp_path / "a/mixtures.csv").read_text().splitlines()):
        noisy, clean = (soundfile.read(tmp_path / "a" / kind / f"{row['id']}.wav")[0] for kind in ("noisy", "clean"))
        assert 20 * np.log10(clean.std() / (noisy - clean).std()) == pytest.approx(float(row["snr_db"]), abs=0.05)
    status, _, error = cli(*arguments, "-o", tmp_path / "a")
    assert status == 2 and "already holds" in error
    assert cli(*arguments, "--talkers", 2, "-o", tmp_path / "two")[0] == 0
    assert sorted(path.name for path in (tmp_path / "two").iterdir()) == ["mix", "mixtures.csv", "noise1", "s1", "s2"]


def band_db(x, low, high):
    spectrum = torch.fft.rfft(x * torch.hann_window(x.shape[-1])).abs().square()
    hz = torch.fft.rfftfreq(x.shape[-1], 1 / 16000)
    return 10 * spectrum[..., (hz >= low) & (hz <= high)].mean(-1).log10()


def test_a_resampled_mixture_loses_only_the_top_of_its_band(folders):
    noise = draw(mixing(speech=folders["speech"], noise=folders["noise"], augment={"resampled": 1}), range(20))[
        "noises"
    ]
    middle = band_db(noise, 1000, 5000)
    assert (band_db(noise, 5500, 6800) - middle).abs().max() < 3
    assert (band_db(noise, 7950, 8000) - middle).max() < -6


def test_wind_lies_below_speech(folders):
    noise = draw(mixing(speech=folders["speech"], augment={"wind": 1}), range(20))["noises"]
    assert (band_db(noise, 0, 80) - band_db(noise, 500, 4000)).min() > 15


def test_room_tone_is_faint_and_low_and_belongs_to_the_reference(folders):
    def batch(share):
        options = {"speech": folders["speech"], "level_db": [-20, -20], "augment": {"hiss": 1, "room_tone": share}}
        return draw(mixing(**options), range(40))

    plain, toned = batch(0)["references"], batch(1)
    references = toned["references"]
    assert torch.allclose(toned["mixture"], (references + toned["noises"])[:, 0], atol=1e-6)
    assert (band_db(references, 2, 100) - band_db(plain, 2, 100)).median() > 20
    assert (band_db(references, 2, 100) - band_db(references, 4000, 7000)).min() > 15
    offsets = references.mean(-1) / references.std(-1)
    assert offsets.min() < -0.03 and offsets.max() > 0.03 and offsets.abs().max() < 0.25


def test_splices_join_several_stretches_of_one_speaker(tmp_path):
    write(tmp_path / "speech/one/a.wav", np.linspace(0.1, 1, 16000 * 60))
    for share, expected in (0, range(1)), (1, range(2, 8)):
        dataset = mixing(speech=tmp_path / "speech", seconds=8, augment={"hiss": 1, "splices": share})
        speech = dataset.item(0, np.random.default_rng(0))["speech"][0, 200:-200]
        assert np.count_nonzero(np.diff((speech < 0.05).astype(int)) == 1) in expected


def test_a_seed_gives_the_mixtures_that_it_gave_in_the_first_release(folders):
    """The values are from enhkit 0.1.0. Stored runs resume exactly only while they hold."""
    batch = draw(mixing(talkers=2, augment=EVERYTHING, **folders), range(8))
    expected = [0.0, 0.01223, -0.02477, 0.08228, 0.02249, -0.074, 0.0082, 0.00906]
    np.testing.assert_allclose(batch["mixture"][:, 4000], expected, atol=1e-4)
