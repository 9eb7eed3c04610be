"""Pitch tracking, envelopes and the source-filter vocoder. Praat judges the pitch."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

import enhkit
from enhkit import Batch, ConfigError
from enhkit.audio import read_audio
from enhkit.metrics import Trial, load_metric
from enhkit_tts.pitch import track_pitch
from enhkit_tts.source_filter import SourceFilter
from enhkit_tts.spectra import MelEncoder

RATE, HOP = 16000, 200
ENCODER = {"name": "mel", "window": 512, "hop": HOP, "envelope": True}


@pytest.fixture
def speech(sample):
    return torch.from_numpy(read_audio(sample / "speech/dev/librivox/austen-0880.flac", stop=40000)[0].T.copy())


@pytest.fixture
def encoder():
    return MelEncoder(RATE, window=512, hop=HOP, envelope=True).linear


@pytest.fixture
def config(postnet):
    return {
        "encoder": ENCODER,
        "separator": {"name": "rnn", "hidden": 16, "layers": 1},
        "decoder": postnet | {"vocoder": {"name": "source-filter", "channels": 8}},
        "loss": [{"output": "waveform", "criterion": "l1"}],
    }


def buzz(pitch, rate=RATE):
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    return torch.tensor(sum(np.sin(k * phase) / k for k in range(1, 9)), dtype=torch.float32)[None] / 10


def praat_pitch(waveform, count):
    pitch = pytest.importorskip("parselmouth").Sound(waveform[0].double().numpy(), RATE).to_pitch()
    return np.array([pitch.get_value_at_time(index * HOP / RATE) for index in range(count)])


@pytest.mark.parametrize(("rate", "hop"), [(16000, 200), (22050, 275), (8000, 80)])
@pytest.mark.parametrize("seed", range(3))
def test_a_glide_is_tracked(rate, hop, seed):
    start = np.random.default_rng(seed).uniform(70, 320)
    truth = np.geomspace(start, 1.3 * start, rate)
    pitch, voiced = track_pitch(buzz(truth, rate), rate, hop)
    assert pitch.shape == (1, 1 + rate // hop) and voiced[0, 3:-3].all()
    np.testing.assert_allclose(pitch[0, 3:-3], truth[3 * hop :: hop][: pitch.shape[1] - 6], rtol=0.015)


def test_noise_and_silence_are_not_voiced():
    signals = torch.randn(2, RATE, generator=torch.Generator().manual_seed(0)) * torch.tensor([[1], [0]])
    pitch, voiced = track_pitch(signals, RATE, HOP)
    assert not voiced.any() and pitch.isfinite().all()


def test_the_pitch_of_speech_is_praats(speech):
    pitch, voiced = (values[0].numpy() for values in track_pitch(speech, RATE, HOP))
    theirs = praat_pitch(speech, len(pitch))
    known = np.isfinite(theirs)
    assert voiced[known].mean() > 0.9
    assert np.mean(np.abs(pitch / theirs - 1)[known] < 0.05) > 0.9


def test_an_envelope_has_no_harmonics(encoder):
    sound = buzz(np.full(RATE, 250))
    peaks_and_valleys = slice(16, 60, 4)
    plain, smooth = (each(sound)[0, 40, peaks_and_valleys] for each in (MelEncoder(RATE, window=512).linear, encoder))
    assert plain.diff().abs().mean() > 0.2 and smooth.diff().abs().mean() < 0.02


def test_true_envelopes_and_pitch_give_the_speech_back(speech, encoder):
    pitch, voiced = track_pitch(speech, RATE, HOP)
    copy = SourceFilter(encoder).synthesise(encoder(speech), pitch, voiced.float())[:, : speech.shape[1]]
    assert load_metric("stoi").function(Trial(copy[0].numpy(), speech[0].numpy(), RATE)) > 0.88
    assert 20 * (copy.std() / speech.std()).log10().abs() < 2.5
    assert np.nanmedian(np.abs(praat_pitch(copy, pitch.shape[1]) / pitch[0].numpy() - 1)) < 0.01


def test_the_predictor_learns_from_its_loss(speech, encoder):
    torch.manual_seed(0)
    vocoder = SourceFilter(encoder, channels=8)
    optimizer = torch.optim.Adam(vocoder.parameters(), 2e-2)
    frames = encoder(speech)
    for _ in range(60):
        optimizer.zero_grad()
        vocoder.loss(frames[:, None], speech[:, None], None).backward()
        optimizer.step()
    (pitch, voicing), (true_pitch, voiced) = vocoder.predictor(frames, None), track_pitch(speech, RATE, HOP)
    assert ((voicing > 0) == voiced).float().mean() > 0.9
    assert (pitch / true_pitch - 1)[voiced].abs().median() < 0.06


def test_training_tracks_the_pitch_once_and_gets_the_vocoders_own_loss(config, speech, monkeypatch):
    voice = enhkit.build_model({"name": "voice", "encoder": ENCODER, "decoder": config["decoder"]})
    items = [{"speech": speech[0, :size].numpy(), "ppg": np.ones((20, 40), np.float32)} for size in (9000, 7000)]
    batch = Batch.collate(items)
    lengths = batch.lengths("speech")
    frames = voice.encoder.linear(batch["speech"], lengths)
    expected = voice.decoder.vocoder.loss(frames[:, None], batch["speech"][:, None], lengths)

    tracker = Mock(wraps=track_pitch)
    monkeypatch.setattr("enhkit_tts.spectra.track_pitch", tracker)
    monkeypatch.setattr("enhkit_tts.source_filter.track_pitch", tracker)
    assert voice(batch).stats["vocoder"] == expected
    assert tracker.call_count == 1


def test_a_waveform_loss_reaches_the_separator(config, speech):
    model = enhkit.build_model(config)
    waveform = model.separate(speech)
    waveform.square().mean().backward()
    gradients = [parameter.grad for parameter in model.separator.parameters()]
    assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)
    assert model(Batch({"mixture": speech, "references": speech[:, None]})).loss.isfinite()


def test_an_item_is_decoded_the_same_alone_and_in_a_batch(speech, encoder):
    vocoder = SourceFilter(encoder)
    frames = encoder(speech)
    with torch.no_grad():
        together = vocoder(frames.expand(2, -1, -1), torch.tensor([frames.shape[1], 60]))
        alone = vocoder(frames[:, :60])
    torch.testing.assert_close(together[1:, : alone.shape[1]], alone, atol=1e-3, rtol=0)
    assert not together[1, alone.shape[1] :].any()


def test_silence_stays_silent_and_any_length_is_kept(config):
    model = enhkit.build_model(config).eval()
    for size in (1, 199, 200, 201):
        assert torch.equal(model.separate(torch.zeros(1, size)), torch.zeros(1, 1, size))


def test_parts_that_do_not_fit_are_refused(config, postnet, voice_config):
    with pytest.raises(ConfigError, match=r"needs encoder\.envelope: true"):
        enhkit.build_model(config | {"encoder": "mel"})
    with pytest.raises(ConfigError, match="use the vocoder source-filter"):
        enhkit.build_model(config | {"decoder": postnet})
    with pytest.raises(ConfigError, match="follow needs the vocoder source-filter"):
        enhkit.build_model(voice_config | {"follow": True})
