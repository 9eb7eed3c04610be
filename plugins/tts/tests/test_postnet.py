import numpy as np
import pytest
import scipy.signal
import torch

import enhkit
from enhkit import Batch, ConfigError, Part
from enhkit.audio import read_audio
from enhkit.training import train
from enhkit_tts.griffin_lim import GriffinLim
from enhkit_tts.spectra import MelEncoder, deemphasise, from_scale, stretch


@pytest.fixture
def speech(sample):
    return torch.from_numpy(read_audio(sample / "speech/dev/librivox/austen-0880.flac", stop=24000)[0].T.copy())


def test_features_equal_librosas(speech):
    librosa = pytest.importorskip("librosa")
    emphasised = scipy.signal.lfilter([1, -0.97], 1, speech[0].numpy())
    linear = abs(librosa.stft(emphasised, n_fft=1024, hop_length=200, win_length=800, pad_mode="constant"))
    mel = librosa.filters.mel(sr=16000, n_fft=1024, n_mels=80, norm=1) @ linear
    encoder = MelEncoder(16000)
    for ours, theirs in ((encoder.linear(speech), linear), (encoder(speech), mel)):
        np.testing.assert_allclose(ours[0].T, (20 * np.log10(theirs) + 80).clip(0) / 100, atol=1e-3)


def test_deemphasis_equals_the_recursive_filter():
    signal = torch.randn(2, 3000)
    np.testing.assert_allclose(deemphasise(signal, 0.97), scipy.signal.lfilter([1], [1, -0.97], signal), atol=1e-4)


def test_griffin_lim_converges_on_true_spectra(speech, device):
    encoder, speech = MelEncoder(16000).linear.to(device), speech.to(device)
    wanted = from_scale(encoder(speech))
    errors = []
    for iterations in (0, 50):
        waveform = GriffinLim(encoder, iterations).to(device)(encoder(speech))
        errors.append((from_scale(encoder(waveform)) - wanted).norm() / wanted.norm())
    assert errors[0] > 0.4 and errors[1] < 0.1


def test_stretch_equals_linear_interpolation():
    frames = torch.randn(2, 9, 3)
    result = stretch(frames, torch.tensor([9, 5]), 12, torch.tensor([7, 12]))
    for item, (old, new) in enumerate([(9, 7), (5, 12)]):
        wanted = torch.nn.functional.interpolate(frames[item, :old].T[None], new, mode="linear", align_corners=True)
        torch.testing.assert_close(result[item, :new], wanted[0].T)


@pytest.fixture
def config(postnet):
    return {
        "encoder": "mel",
        "separator": {"name": "rnn", "hidden": 16, "layers": 1},
        "decoder": postnet,
        "loss": [{"output": "spectrum", "criterion": "l1"}],
    }


def test_an_item_is_decoded_the_same_alone_and_in_a_batch(config, speech):
    model = enhkit.build_model(config | {"num_sources": 2}).eval()
    torch.nn.init.normal_(model.decoder.correction.weight, std=0.05)
    with torch.no_grad():
        together = model.separate(speech.expand(2, -1), torch.tensor([24000, 9100]))
        torch.testing.assert_close(together[1:, :, :9100], model.separate(speech[:, :9100]), atol=1e-3, rtol=0)


def test_a_crop_pairs_frames_within_each_items_length(postnet):
    decoder = Part(postnet | {"crop": 8}).build("decoder", encoder=MelEncoder(16000))
    mel, lengths = torch.rand(3, 30, 80), torch.tensor([30, 12, 5])
    truth = torch.where(torch.arange(30)[:, None] < lengths[:, None, None], mel @ decoder.interpolation + 0.25, 99)
    for _ in range(20):
        assert decoder.error(mel, truth, lengths).item() == pytest.approx(0.25)


def test_silence_stays_silent_and_any_length_is_kept(config):
    model = enhkit.build_model(config).eval()
    torch.nn.init.ones_(model.decoder.correction.bias)
    for size in (1, 199, 200, 201):
        assert torch.equal(model.separate(torch.zeros(1, size)), torch.zeros(1, 1, size))


def test_a_waveform_loss_and_other_encoders_are_refused(config):
    with pytest.raises(ConfigError, match="no gradient passes"):
        enhkit.build_model(config | {"loss": [{"output": "waveform"}]})
    with pytest.raises(ConfigError, match="set the encoder to mel"):
        enhkit.build_model(config | {"encoder": "stft"})


def test_the_vocoder_is_replaceable_and_its_own_loss_is_trained(config, speech, tacotron):
    class Vocoder(enhkit.Decoder):
        def __init__(self, encoder):
            super().__init__(encoder.space)
            self.level = torch.nn.Parameter(torch.tensor(0.25))

        def forward(self, frames, lengths=None, state=None):
            return self.level.expand(len(frames), frames.shape[1] * self.space.hop)

        def loss(self, frames, references, lengths):
            return 3 * self.level

    enhkit.register("decoder", "test-vocoder", Vocoder)
    decoder = config["decoder"] | {"vocoder": "test-vocoder"}
    batch = Batch(
        {"mixture": speech, "references": speech[:, None], "speech": speech, "symbols": torch.tensor([[7, 8]])}
    )
    for model, result in (
        (enhkit.build_model(config | {"decoder": decoder}), "enhanced"),
        (tacotron(decoder=decoder), "speech"),
    ):
        model(batch).loss.backward()
        assert model.decoder.vocoder.level.grad == 3
        assert (model.predict(batch)[result] == 0.25).all()


def test_it_trains_and_enhances_through_the_generic_model(config, sample, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("ENHKIT_CACHE", str(tmp_path / "cache"))
    mixing = {"name": "mixing", "speech": str(sample / "speech/dev"), "noise": str(sample / "noise/dev")}
    data = {"train": mixing | {"seconds": 0.5, "count": 8}, "batch_size": 4, "workers": 0}
    settings = {"max_steps": 20, "validate_every": 20, "average": 0}
    trained = train({"model": config, "data": data, "optimizer": {"lr": 1e-2}, "trainer": settings}, tmp_path / "exp")
    dataset = Part(data["train"]).build("dataset", rate=16000, training=False)
    batch = dataset.finish(Batch.collate([dataset.item(index, np.random.default_rng(index)) for index in range(8)]))
    before, after = (model(batch).stats for model in (enhkit.build_model(config), enhkit.load_model(trained)))
    assert after["spectrum_l1"] < 0.8 * before["spectrum_l1"] and after["decoder_loss"] < 0.8 * before["decoder_loss"]
    source = sample / "speech/dev/librivox/austen-0880.flac"
    assert cli("enhance", source, "-o", tmp_path / "out.wav", "--model", trained)[0] == 0
    enhanced = read_audio(tmp_path / "out.wav")[0]
    assert enhanced.shape == read_audio(source)[0].shape and enhanced.any()
