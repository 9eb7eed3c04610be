"""enhkit's separators and model behind ESPnet's interfaces."""

import pytest
import torch
from torch_complex.tensor import ComplexTensor

import enhkit
from enhkit_espnet import ModelForEspnet, SeparatorForEspnet, register_in_espnet

RNN = {"name": "rnn", "hidden": 8, "causal": False}


def test_complex_tensors_go_in_and_come_out():
    separator = SeparatorForEspnet(17, RNN, num_spk=3)
    spectrum, lengths = torch.randn(2, 9, 17, dtype=torch.complex64), torch.tensor([9, 5])
    native, _, others = separator(spectrum, lengths)
    legacy, out_lengths, _ = separator(ComplexTensor(spectrum.real, spectrum.imag), lengths)
    assert list(others) == ["mask_spk1", "mask_spk2", "mask_spk3"] and out_lengths is lengths
    assert isinstance(legacy[2], ComplexTensor) and torch.equal(legacy[2].imag, native[2].imag)
    torch.testing.assert_close(native[1][1:, :5], separator(spectrum[1:, :5], lengths[1:])[0][1])
    assert not native[1][1, 5:].any()


def test_channels_are_espnets_third_axis():
    spectrum, lengths = torch.randn(2, 20, 3, 17, dtype=torch.complex64), torch.tensor([20, 20])
    beamformer = SeparatorForEspnet(17, {"name": "beamformer", "hidden": 4, "layers": 1})
    expected = beamformer.separator(spectrum.transpose(1, 2)).estimates
    assert torch.equal(torch.stack(beamformer(spectrum, lengths)[0], 1), expected)
    single = SeparatorForEspnet(17, RNN, ref_channel=2)
    assert torch.equal(single(spectrum, lengths)[0][0], single(spectrum[:, :, 2], lengths)[0][0])


def test_frames_of_the_wrong_kind_are_named():
    with pytest.raises(enhkit.ConfigError, match="set complex to false"):
        SeparatorForEspnet(17, RNN)(torch.randn(1, 9, 17), torch.tensor([9]))


@pytest.mark.parametrize("coder", ["rnn", "tcn"])
def test_espnet_builds_and_trains_an_enhkit_separator(coder, espnet, tiny, experiment, speech):
    from espnet2.bin.enh_inference import SeparateSpeech
    from espnet2.tasks.enh import EnhancementTask

    register_in_espnet()
    conf = {"separator": RNN, "num_spk": 2, "complex": coder == "rnn"}
    paths = experiment(tiny(coder, separator="enhkit", separator_conf=conf)[0])
    model = EnhancementTask.build_model_from_file(*paths)[0]
    first, second = speech[:, None, :4000]
    model(first + second, torch.tensor([4000]), speech_ref1=first, speech_ref2=second)[0].backward()
    assert all(parameter.grad.any() for parameter in model.parameters())
    assert [source.shape for source in SeparateSpeech(*paths)(first + second)] == [(1, 4000)] * 2


def test_the_model_gives_its_own_loss_in_espnets_form():
    config = {"separator": RNN | {"num_noises": 1}, "num_sources": 2, "mask_type": "irm", "ref_channel": 1}
    model = ModelForEspnet(enhkit.build_model(config))
    mixture, first, second, noise = torch.randn(4, 2, 3000, 2)
    lengths = torch.tensor([2900, 2000])
    signals = {"speech_ref1": first, "speech_ref2": second, "noise_ref1": noise, "speech_ref1_lengths": lengths}
    loss, stats, weight = model(speech_mix=mixture, speech_mix_lengths=lengths, utt_id=["a", "b"], **signals)
    fields = {"mixture": mixture, "references": torch.stack([first, second], 1), "noises": noise[:, None]}
    step = model.model(enhkit.Batch({name: x[..., 1] for name, x in fields.items()}, {"mixture": lengths}))
    torch.testing.assert_close(loss, step.loss[None])
    assert loss.requires_grad and weight.tolist() == [2] and set(stats) == {"loss", "mask_mse", "noise_mask_mse"}
    features = model.collect_feats(mixture, lengths, **signals)
    assert torch.equal(features["feats"], mixture[:, :2900]) and features["feats_lengths"] is lengths
    with pytest.raises(enhkit.ConfigError, match="noise_ref1"):
        model(mixture, speech_ref1=first, speech_ref2=second)


def test_the_model_matches_espnets_on_the_same_weights(tiny, experiment, cli, speech, tmp_path):
    from espnet2.tasks.enh import EnhancementTask
    from espnet2.train.abs_espnet_model import AbsESPnetModel

    mask = {"name": "mse", "conf": {"compute_on_mask": True, "mask_type": "IAM"}, "wrapper_conf": {"weight": 30.0}}
    items = mask, {"name": "mse"}, {"name": "si_snr"}
    criterions = [{"wrapper": "fixed_order", "wrapper_conf": {}} | item for item in items]
    paths = experiment(tiny("rnn", criterions=criterions)[0])
    cli("import-espnet", *paths, "-o", tmp_path / "m")
    ours, theirs = ModelForEspnet(enhkit.load_model(tmp_path / "m")), EnhancementTask.build_model_from_file(*paths)[0]
    first, second = speech.reshape(2, 2, 16000)
    batch = {"speech_mix": first + second, "speech_mix_lengths": torch.tensor([16000, 16000])}
    batch |= {"speech_ref1": first, "speech_ref2": second}
    assert isinstance(ours, AbsESPnetModel)
    for index in (0, 2):
        torch.testing.assert_close(ours(**batch)[index], theirs(**batch)[index], atol=1e-3, rtol=1e-3)
