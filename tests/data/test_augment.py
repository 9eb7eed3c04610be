import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.signal import correlate, welch

import enhkit
from enhkit import ConfigError, Part
from enhkit.audio import find_audio, read_audio, resample
from enhkit.config import to_plain
from enhkit.data.conversation import Conversation
from enhkit.data.damage import CODECS, Codec, PacketLoss
from enhkit.data.voices import Sustained
from enhkit.registry import get_registry

NEW = ["clipping", "codec", "packet_loss", "bandwidth", "dc_offset", "level_steps", "sustained", "conversation"]


@pytest.fixture(scope="module")
def speech(sample):
    return read_audio(find_audio(sample / "speech/dev")[0], 16000)[0][:24000, 0]


@pytest.fixture
def own_registry():
    claims = get_registry().claims
    before = set(claims)
    yield
    for key in set(claims) - before:
        del claims[key]


@pytest.mark.parametrize("name", NEW[:5])
def test_damage_reaches_the_mixture_alone(mixed, name):
    plain, damaged = mixed(seconds=2), mixed(seconds=2, augment={name: 1})
    torch.testing.assert_close(damaged["references"], plain["references"], atol=1e-5, rtol=0)
    assert ((damaged["mixture"] - plain["mixture"]).abs().amax(-1) > 1e-3).sum() >= 6


def test_a_share_is_the_share_of_items(mixed):
    batch = mixed(range(200), seconds=0.02, augment={"dc_offset": {"share": 0.3, "level_db": [6, 6]}})
    clean = (batch["references"] + batch["noises"])[:, 0]
    offsets = (batch["mixture"] - clean).mean(-1) / clean.std(-1)
    changed = offsets[offsets.abs() > 0.01]
    assert len(changed) == pytest.approx(60, abs=18) and changed.min() < 0 < changed.max()
    assert (changed.abs() - 2).abs().max() < 0.02


def test_clipping_has_its_depth(mixed):
    plain, clipped = mixed()["mixture"], mixed(augment={"clipping": {"depth_db": [20, 20]}})["mixture"]
    limit = plain.abs().amax(-1, keepdim=True) / 10
    torch.testing.assert_close(clipped, plain.clamp(-limit, limit), atol=1e-5, rtol=0)


def test_bandwidth_empties_the_top_and_keeps_the_rest_in_time(mixed):
    plain, narrow = (
        mixed()["mixture"].numpy(),
        mixed(augment={"bandwidth": {"cutoff_hz": [3000, 3000]}})["mixture"].numpy(),
    )
    hz, power = welch(plain, 16000, "blackman")
    assert (welch(narrow, 16000, "blackman")[1] / power)[:, hz > 3200].max() < 1e-4
    assert (welch(narrow - plain, 16000, "blackman")[1] / power)[:, hz < 2400].max() < 1e-2


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("codec", CODECS)
def test_codecs_keep_time_and_level(speech, codec, rate):
    source = resample(speech[:, None] / 100, 16000, rate)[:, 0]
    coded = Codec(codecs=(codec,)).mixture(source, rate, np.random.default_rng(0))
    assert abs(correlate(coded, source).argmax() - (len(source) - 1)) <= rate / 8000
    assert coded.std() == pytest.approx(source.std(), rel=0.25)
    assert 2 < 20 * np.log10(source.std() / (coded - source).std()) < 45


def test_packets_are_lost_whole_and_in_bursts():
    kept = PacketLoss(loss=(0.1, 0.1), burst=3).mixture(np.ones(400_000, "f4"), 1000, np.random.default_rng(0))
    packets = kept.reshape(-1, 20)
    lost = packets[:, 0] == 0
    assert (packets == packets[:, :1]).all()
    assert lost.mean() == pytest.approx(0.1, abs=0.015)
    assert lost.sum() / (np.diff(lost.astype(int)) == 1).sum() == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("faint_noise", [0, 1])
def test_level_steps_are_in_reference_and_mixture_alike(mixed, write, tmp_path, faint_noise):
    write(tmp_path / "a.wav", np.sin(np.pi / 8 * np.arange(64000)))
    steps = {"step_db": [30, 30], "faint_noise": faint_noise}
    batch = mixed(range(12), speech=tmp_path, seconds=2, snr_db=[10, 10], augment={"level_steps": steps})
    torch.testing.assert_close(batch["mixture"], (batch["references"] + batch["noises"])[:, 0])
    levels = 10 * batch["references"][:, 0].unflatten(-1, (-1, 160)).square().mean(-1).log10()[:, 1:-1]
    assert (levels.amax(-1) - levels.amin(-1) - 30).abs().max() < 0.1
    assert {True, False} == set((levels[:, 0] > levels.amin(-1) + 15).tolist())
    speech_db = levels.amin(-1) if faint_noise else 10 * batch["references"].square().mean((1, 2)).log10()
    assert (speech_db - 10 * batch["noises"].square().mean((1, 2)).log10() - 10).abs().max() < 0.3


@pytest.mark.parametrize("pitch", [150, 1000])
def test_sustained_voices_hold_their_pitch(speech, pitch):
    """By autocorrelation, within the semitone and a half that vibrato and drift may add."""
    for seed in range(4):
        sung = Sustained(pitch_hz=(pitch, pitch), screams=0).speech(speech, 16000, np.random.default_rng(seed))
        frames = resample(sung[sung != speech][:, None], 16000, 64000)[:, 0]
        frames = frames[: len(frames) // 2560 * 2560].reshape(-1, 2560)
        lags = np.arange(int(64000 / pitch / 1.4), int(64000 / pitch * 1.4))
        found = 64000 / lags[np.fft.irfft(np.abs(np.fft.rfft(frames, 5120)) ** 2)[:, lags].argmax(1)]
        assert len(found) >= 10 and np.mean(np.abs(12 * np.log2(found / pitch)) < 1.5) > 0.8


def test_conversations_have_the_timing_of_telephone_talk():
    phrases = Conversation().timeline(2, 6000, np.random.default_rng(0))
    turns = [phrase for phrase in phrases if not phrase.back_channel]
    lengths = [phrase.end - phrase.start for phrase in turns]
    gaps = np.array([b.start - a.end for a, b in zip(turns, turns[1:], strict=False) if a.talker != b.talker])
    assert np.median(lengths) == pytest.approx(1.23, abs=0.08) and np.mean(lengths) == pytest.approx(1.68, abs=0.1)
    assert gaps.mean() == pytest.approx(0.2, abs=0.05) and (gaps < 0).mean() == pytest.approx(0.32, abs=0.04)
    active = np.zeros((2, 600_000), int)
    for phrase in phrases:
        active[phrase.talker, max(round(100 * phrase.start), 0) : round(100 * phrase.end)] += 1
    assert active.max() == 1
    assert active.all(0).mean() == pytest.approx(0.04, abs=0.015)
    assert 1 - active.any(0).mean() == pytest.approx(0.2, abs=0.04)


def test_talkers_in_conversation_take_turns_at_their_ratio(mixed):
    references = mixed(range(12), talkers=2, seconds=10, ratio_db=[6, 6], augment={"conversation": 1})["references"]
    active = references.unflatten(-1, (-1, 160)).abs().amax(-1) > 1e-5
    assert active.any(-1).all() and 0.01 < active.all(1).float().mean() < 0.1
    levels = 10 * (references.square().sum(-1) / active.sum(-1)).log10()
    assert (levels[:, 0] - levels[:, 1]).median() == pytest.approx(6, abs=0.7)


@pytest.mark.parametrize("seconds", [0.01, 0.07, 1.3])
def test_everything_together_is_finite_and_depends_on_the_seed_alone(mixed, seconds):
    augment = dict.fromkeys([*NEW, "pauses", "second_noise", "dropouts"], 0.6) | {"no_speech": 0.2, "no_noise": 0.2}
    options = {"talkers": 2, "seconds": seconds, "simulated_rooms": {}, "target": "early"}
    batch = mixed(range(16), augment=augment, **options)
    assert all(batch[name].isfinite().all() for name in batch)
    alone = mixed([5], augment=dict(reversed(augment.items())), **options)
    assert torch.equal(alone["mixture"][0], batch["mixture"][5])


def test_a_stored_config_holds_every_default_and_builds_the_same(sample):
    part = Part({"name": "mixing", "speech": sample / "speech/train", "augment": {"hiss": 1, "Clipping": 0.5}})
    first = part.build("dataset")
    stored = to_plain(part)
    assert stored["augment"]["clipping"] == {"share": 0.5, "depth_db": [1, 12], "soft": 0}
    assert stored["augment"]["speed"] == [1, 1] and stored["augment"]["codec"] is None
    second = pickle.loads(pickle.dumps(Part(stored).build("dataset")))
    np.testing.assert_equal(*(dataset.item(0, np.random.default_rng(1)) for dataset in (first, second)))


@pytest.mark.parametrize(
    ("augment", "message"),
    [
        ({"cliping": 0.1}, "augment.cliping: .*Did you mean 'clipping'"),
        ({"clipping": 10}, "augment.clipping is a share"),
        ({"clipping": {"depth": 3}}, "augment.clipping.depth: unknown key. Did you mean 'depth_db'"),
        ({"pauses": 2}, "augment.pauses: this is a share"),
        ({"speed": [2, 1]}, r"augment.speed: this must be \[low, high\]"),
        ({"codec": {"codecs": ["amr"]}}, "expected one of opus"),
    ],
)
def test_a_wrong_value_is_named(mixed, augment, message):
    with pytest.raises(ConfigError, match=f"data.train.*{message}"):
        mixed(augment=augment)


def test_the_examples_in_the_docs_work(mixed, model_with, own_registry):
    page = (Path(__file__).parents[2] / "docs/mixing.md").read_text()
    names = {"__name__": "examples"}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    plain, coarse = mixed(), mixed(augment={"bit_crush": {"bits": 6}})
    torch.testing.assert_close(coarse["mixture"], (plain["mixture"] * 32).round() / 32)
    batch = mixed(model=model_with(bone="aligned"))
    assert torch.equal(batch["mixture"], plain["mixture"])
    assert torch.cosine_similarity(batch["bone"], batch["references"][:, 0]).min() > 0.1


def test_a_plugin_changes_speech_and_noise_and_must_keep_their_length(mixed, own_registry):
    class Invert(enhkit.data.Augmentation):
        def speech(self, samples, rate, rng):
            return -samples

        def noise(self, samples, rate, rng):
            return samples[::-1]

    class Shorten(enhkit.data.Augmentation):
        def mixture(self, samples, rate, rng):
            return samples[1:]

    enhkit.register("augmentation", "invert", Invert)
    enhkit.register("augmentation", "shorten", Shorten)
    plain, changed = mixed(), mixed(augment={"invert": 1})
    assert torch.cosine_similarity(changed["references"], plain["references"], -1).max() < -0.999
    assert torch.cosine_similarity(changed["noises"].flip(-1), plain["noises"], -1).min() > 0.999
    with pytest.raises(ConfigError, match=r"augment.shorten: its mixture\(\) got \(16000,\) and returned \(15999,\)"):
        mixed(augment={"shorten": 1})
