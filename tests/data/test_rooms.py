import numpy as np
import pytest
import torch
from scipy.signal import butter, sosfilt

import enhkit
from enhkit.data import Mixing, SimulatedRooms
from enhkit.data.effects import DIRECT_PATH


def echoes(**gains):
    """A direct path at sample 100, and an echo at each delay, given as `at160=0.4`."""
    response = np.zeros(6000)
    response[100] = 1
    for name, gain in gains.items():
        response[100 + int(name[2:])] = gain
    return response


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"target": "reverberant"}, [0.4, 0.3, 0.2]),
        ({"target": "early"}, [0.4, 0, 0]),
        ({"target": "early", "early_seconds": 0.11}, [0.4, 0.3, 0]),
        ({"target": "early", "decay_seconds": 0.15}, [0.4, 0.03, 0]),
        ({"target": "direct"}, [0, 0, 0]),
    ],
)
@pytest.mark.parametrize("augment", [{}, {"dc_offset": {"level_db": [-120, -120]}}], ids=["batched", "one by one"])
def test_a_target_is_its_part_of_the_mixture(mixed, write, tmp_path, options, kept, augment, device):
    write(tmp_path / "room.wav", echoes(at160=0.4, at1600=0.3, at4000=0.2))
    common = {"rir": tmp_path, "reverb": 1, "augment": augment, "device": device}
    direct = mixed(**common, target="direct")["references"]
    batch = mixed(**common, **options)

    def through(gains):
        delayed = (torch.nn.functional.pad(direct, (delay, -delay)) for delay in (160, 1600, 4000))
        return direct + sum(gain * echo for gain, echo in zip(gains, delayed, strict=True))

    torch.testing.assert_close(batch["references"], through(kept), atol=5e-5, rtol=0)
    torch.testing.assert_close(batch["mixture"], (through([0.4, 0.3, 0.2]) + batch["noises"])[:, 0], atol=5e-5, rtol=0)


def test_talkers_and_noise_share_a_room_and_not_a_position(sample, write, tmp_path):
    for room in (1, 2):
        for position in (1, 2, 3):
            write(tmp_path / f"{room}/{position}.wav", echoes(**{f"at{1000 * room + position}": 0.3}))
    options = {"speech": sample / "speech/train", "rooms": tmp_path, "reverb": 1, "seconds": 0.1}
    dataset = Mixing(**options, talkers=2, noise_in_room=1, augment={"hiss": 1})
    seen = set()
    for seed in range(12):
        item = dataset.item(0, np.random.default_rng(seed))
        delays = 1 + np.vstack([item["responses"], item["noise_responses"]])[:, DIRECT_PATH + 1 :].argmax(1)
        assert len(set(delays // 1000)) == 1 and sorted(delays % 1000) == [1, 2, 3]
        seen.add(delays[0] // 1000)
    assert seen == {1, 2}
    write(tmp_path / "3/only.wav", echoes())
    with pytest.raises(ValueError, match="2 talkers need as many positions.*only.wav"):
        Mixing(**options, talkers=2)


def test_measured_and_simulated_rooms_mix(sample, write, tmp_path):
    write(tmp_path / "room/1.wav", echoes(at500=0.3))
    dataset = Mixing(
        sample / "speech/train", rooms=tmp_path, simulated_rooms=SimulatedRooms(share=0.25), reverb=0.8, target="early"
    )
    taps = [np.count_nonzero(dataset.rooms.draw(np.random.default_rng(seed), 1)) for seed in range(200)]
    assert np.mean(np.array(taps) > 2) == pytest.approx(0.25, abs=0.08)


def decay_seconds(responses, band):
    """RT60 from the fall between 5 and 25 dB of Schroeder's curve, as in ISO 3382."""
    energy = np.square(sosfilt(butter(4, band, "bandpass", fs=16000, output="sos"), responses[:, DIRECT_PATH + 1 :]))
    curve = 10 * np.log10(energy.sum(0)[::-1].cumsum()[::-1] / energy.sum())
    return 3 * ((curve > -25).sum() - (curve > -5).sum()) / 16000


def direct_over_reverberant_db(responses):
    return -10 * np.log10(np.square(responses).sum(-1) - 1)


@pytest.mark.parametrize("rt60", [0.3, 0.7])
def test_simulated_rooms_decay_as_asked_and_lose_their_highs_first(rt60):
    rng = np.random.default_rng(0)
    responses = np.vstack([SimulatedRooms(rt60=(rt60, rt60)).draw(rng, 2, 12832, 16000) for _ in range(20)])
    assert decay_seconds(responses, (400, 1800)) == pytest.approx(rt60, rel=0.1)
    assert decay_seconds(responses, (5000, 7500)) < 0.8 * rt60
    assert not responses[:, :DIRECT_PATH].any() and (responses[:, DIRECT_PATH] == 1).all()


def test_the_direct_path_meets_the_reverberation_near_the_critical_distance():
    """Sabine: 0.057 * sqrt(Q * V / RT60) is 1.3 m for 120 cubic metres at 0.5 s and Q = 2."""

    def ratio(distance):
        rooms = SimulatedRooms(rt60=(0.5, 0.5), distance=(distance, distance))
        responses = [rooms.draw(np.random.default_rng(seed), 1, 12832, 16000) for seed in range(30)]
        return np.median(direct_over_reverberant_db(np.vstack(responses)))

    assert ratio(1.3) == pytest.approx(0, abs=2)
    assert ratio(0.65) - ratio(1.3) == pytest.approx(6, abs=1.5)


@pytest.mark.parametrize("rate", [4000, 48000])
def test_extreme_rooms_are_finite(rate):
    for rt60, distance in (0.05, 20), (0.05, 0.05), (4, 0.05), (4, 20):
        rooms = SimulatedRooms(rt60=(rt60, rt60), distance=(distance, distance))
        assert np.isfinite(rooms.draw(np.random.default_rng(0), 2, rooms.size(rate), rate)).all()


def test_a_wrong_key_is_named(mixed):
    with pytest.raises(enhkit.ConfigError, match="data.train.simulated_rooms: rt60 must be"):
        mixed(simulated_rooms={"rt60": [0.8, 0.2]})
