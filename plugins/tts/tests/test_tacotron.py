import math
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import enhkit
from enhkit import Batch
from enhkit.config import read_config
from enhkit.training import train
from enhkit_tts.attention import alignment_score, guided_attention_loss
from enhkit_tts.tacotron import SamplingConfig, warped_distance

KINDS = ["content", "location", "durations"]
CONFIGS = Path(__file__).parents[3] / "egs/tts/conf"


def item(symbols, samples):
    rng = np.random.default_rng(symbols)
    return {
        "symbols": rng.integers(0, 30, symbols),
        "speech": rng.uniform(-0.3, 0.3, samples).astype(np.float32),
        "durations": (rng.dirichlet(np.ones(symbols)) * samples / 16000).astype(np.float32),
    }


ITEMS = [item(9, 7000), item(5, 3100)]


@pytest.mark.parametrize("kind", KINDS)
def test_padding_changes_no_loss_and_no_speech(tacotron, kind, device):
    model = tacotron(kind, guide={"weight": 1}).to(device)
    torch.nn.init.normal_(model.decoder.correction.weight, std=0.05)
    batch, singles = Batch.collate(ITEMS).to(device), [Batch.collate([one]).to(device) for one in ITEMS]
    with torch.no_grad():
        for name, value in model(batch).stats.items():
            mean = sum(model(single).stats[name] for single in singles) / 2
            torch.testing.assert_close(value, mean, atol=1e-4, rtol=1e-3, msg=name)
        together, alone = model.predict(batch), model.predict(singles[1])["speech"][0]
    assert together.lengths("speech")[1] == len(alone)
    torch.testing.assert_close(together["speech"][1, : len(alone)], alone, atol=1e-2, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_every_weight_gets_a_gradient(tacotron, kind):
    model = tacotron(kind).train()
    torch.nn.init.normal_(model.decoder.correction.weight, std=0.05)
    model(Batch.collate(ITEMS)).loss.backward()
    assert not [name for name, weight in model.named_parameters() if not 0 < weight.grad.norm() < math.inf]


@pytest.mark.parametrize("kind", KINDS)
def test_carried_state_equals_teacher_forcing_on_its_own_output(tacotron, kind):
    model, batch = tacotron(kind), Batch.collate(ITEMS[:1])
    torch.nn.init.constant_(model.mel_decoder.stop.bias, -99)
    memory = model.encode(batch)
    memory.durations = batch["durations"] * 80
    free = model.mel_decoder.speak(memory, torch.tensor([7]))[0]
    forced, unaided = model.mel_decoder(memory, free.mel), model.mel_decoder(memory, torch.rand(1, 35, 80), 0.0)
    for other in (forced, unaided):
        torch.testing.assert_close(other.mel, free.mel)
        torch.testing.assert_close(other.alignment, free.alignment)


def test_only_the_last_frame_of_each_earlier_group_is_fed_back(tacotron):
    model, mel = tacotron(), torch.rand(1, 15, 80, requires_grad=True)
    model.mel_decoder(model.encode(Batch.collate(ITEMS[:1])), mel).mel.sum().backward()
    assert mel.grad[0].any(1).nonzero().flatten().tolist() == [4, 9]


def test_sampling_tosses_a_coin_for_each_item_and_detaches_the_frame(tacotron):
    model, fed = tacotron(), []
    model.mel_decoder.prenet.register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0]))
    model.mel_decoder(model.encode(Batch.collate(ITEMS[:1] * 200)), torch.full((200, 10, 80), 99.0), 0.7)
    assert (fed[1][:, 0, 0] > 50).float().mean() == pytest.approx(0.7, abs=0.1)
    assert not fed[1].requires_grad


def test_the_sampling_schedule_follows_the_step(tacotron):
    schedule = SamplingConfig(0.5, 100, 300)
    assert [schedule.truth_probability(step) for step in (0, 100, 200, 300, 999)] == [1, 1, 0.75, 0.5, 0.5]
    model, batch = tacotron(sampling=vars(schedule) | {"final": 0}).train(), Batch.collate(ITEMS)
    forced = model(batch).loss
    model.set_step(300)
    assert model(batch).loss != forced
    torch.testing.assert_close(model.eval()(batch).loss, forced)


def test_guided_attention_uses_each_items_own_size():
    alignment, sizes = torch.rand(2, 6, 4), [(6, 4), (3, 2)]
    wanted = [
        np.mean([a[t, n] * (1 - math.exp(-((n / N - t / T) ** 2) / 0.08)) for t in range(T) for n in range(N)])
        for a, (T, N) in zip(alignment, sizes, strict=True)
    ]
    assert guided_attention_loss(alignment, *torch.tensor(sizes).T, 0.2) == pytest.approx(np.mean(wanted))


def test_the_alignment_score_tells_speaking_from_its_failures():
    paths = [range(20), [0] * 20, [0] * 10 + [19] * 10, [*range(0, 20, 2)] * 2]
    alignments = torch.cat([torch.eye(20)[torch.tensor([list(path) for path in paths])], torch.full((1, 20, 20), 0.05)])
    good, *bad = alignment_score(alignments, torch.full((5,), 20), torch.full((5,), 20))
    assert good == 1 and max(bad) < 0.3


def test_the_warped_distance_forgives_tempo_but_not_missing_or_endless_speech():
    truth = torch.rand(1, 20, 8)

    def distance(estimate):
        return warped_distance(estimate, torch.tensor([estimate.shape[1]]), truth, torch.tensor([20]))

    assert distance(truth.repeat_interleave(2, 1)) == 0
    assert distance(truth[:, :10]) > 0.05 and distance(truth.repeat(1, 5, 1)) > 1


@pytest.mark.parametrize(("bias", "steps", "stopped"), [(99, [1, 1], True), (-99, [36, 20], False)])
def test_synthesis_ends_at_the_stop_output_or_the_cap(tacotron, bias, steps, stopped):
    model = tacotron()
    torch.nn.init.constant_(model.mel_decoder.stop.bias, bias)
    spoken = model.predict(Batch.collate(ITEMS))
    assert spoken.lengths("alignment").tolist() == steps and spoken["stopped"].tolist() == [stopped] * 2


def test_a_window_keeps_attention_from_jumping(tacotron):
    def moves(window):
        torch.manual_seed(0)
        model = tacotron(attention={"kind": "content", "window": window})
        torch.nn.init.constant_(model.mel_decoder.stop.bias, -99)
        peaks = model.predict(Batch.collate([item(40, 100)]))["alignment"][0].argmax(-1)
        return np.diff(peaks, prepend=0)

    assert moves(None).max() > 2 >= moves(2).max()


def test_the_reference_config_has_the_papers_sizes():
    model = enhkit.build_model(read_config(CONFIGS / "reference.yaml")["model"])
    assert (model.rate, model.encoder.linear.space.size, model.space.size) == (22050, 1025, 80)
    assert [len(cbhg.bank) for cbhg in (model.cbhg, model.decoder.cbhg)] == [16, 8]
    assert model.mel_decoder.frames.weight.shape == (5 * 80, 256) and len(model.mel_decoder.grus) == 2


def test_training_logs_pictures_and_audio_and_stores_the_symbols(tacotron_config, ljspeech, tmp_path):
    config = {
        "model": tacotron_config(guide={"weight": 1}, sampling={"final": 0.5, "end": 2}, max_seconds_per_symbol=0.05),
        "data": {"train": {"name": "ljspeech", "path": str(ljspeech)}, "batch_size": 2, "workers": 0},
        "schedule": {"name": "noam", "warmup_steps": 2},
        "trainer": {"max_steps": 3, "monitor": "alignment", "mode": "max"},
    }
    trained = train(config, tmp_path / "exp")
    assert "z" in read_config(trained / "config.yaml")["model"]["text"]["symbols"]
    tags = EventAccumulator(str(tmp_path / "exp/tensorboard")).Reload().Tags()
    names = {kind: {word for tag in tags[kind] for word in tag.split("/")} for kind in ("images", "audio", "scalars")}
    assert names["images"] >= {"attention", "true_mel", "predicted_mel", "true_linear", "predicted_linear"}
    assert names["audio"] >= {"true_speech", "predicted_speech"}
    assert names["scalars"] >= {"mel", "linear", "stop", "guide", "lr", "alignment", "distance"}
