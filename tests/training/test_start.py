import pytest
import torch
from torch.testing import assert_close

import enhkit
from enhkit.config import to_plain
from enhkit.training.start import starting_model

SMALL = {"name": "rnn", "hidden": 8, "layers": 1}
L1 = [{"output": "magnitude", "criterion": "l1"}]


def saved(folder, **config):
    enhkit.save_model(enhkit.build_model({"separator": SMALL, **config}), folder)
    return str(folder)


@pytest.mark.parametrize(
    ("stored", "changes", "term"),
    [
        ({"mask_type": "irm"}, None, "mask_mse"),
        ({"mask_type": "irm"}, {"loss": L1}, "magnitude_l1"),
        ({"mask_type": "irm"}, {"loss_type": "spectrum", "separator": "rnn"}, "spectrum_mse"),
        ({"loss": L1}, {"loss_type": "si_snr", "separator": {"dropout": 0.0}}, "waveform_si_snr"),
    ],
)
def test_init_keeps_the_weights_under_another_loss(tmp_path, stored, changes, term):
    start = starting_model(changes, saved(tmp_path, **stored))
    assert_close(start.model.state_dict(), enhkit.load_model(tmp_path).state_dict())
    assert [built.name for built in start.model.objective.terms] == [term] and not start.needs_preparing


def test_heads_are_added_kept_and_replaced(tmp_path):
    head, other = saved(tmp_path / "head"), saved(tmp_path / "other")
    start = starting_model({"heads": {"first": {"init": head}}}, saved(tmp_path / "plain"))
    assert start.fresh and all(name.startswith("heads.first.") for name in start.fresh)
    enhkit.save_model(start.model, tmp_path / "headed")

    start = starting_model({"heads": {"second": {"init": other}}}, str(tmp_path / "headed"))
    start.model.prepare([enhkit.Batch({"mixture": torch.zeros(1, 9), "references": torch.zeros(1, 1, 9)})])
    assert list(to_plain(start.model.config)["heads"]) == ["first", "second"]
    assert_close(start.model.heads.first.model.state_dict(), enhkit.load_model(head).state_dict())

    start = starting_model({"heads": {"first": {"init": other}}}, str(tmp_path / "headed"))
    assert_close(start.model.heads.first.model.state_dict(), enhkit.load_model(other).state_dict())


def test_other_sizes_are_refused(tmp_path):
    with pytest.raises(enhkit.ConfigError, match=r"do not fit the model section: separator\S+ is \(32, 257\) there"):
        starting_model({"separator": {"hidden": 9}}, saved(tmp_path))


def test_the_bundled_denoiser_fine_tunes_under_another_loss(cli, paired, tmp_path):
    settings = "init=denoise", "model={loss_type: si_snr}", "optimizer={lr: 1e-5}", "trainer.max_steps=2"
    status, _, log = cli("train", paired, "-o", tmp_path / "exp", *settings)
    assert status == 0 and "starting from denoise" in log
    before, after = (dict(enhkit.load_model(model).named_parameters()) for model in ("denoise", tmp_path / "exp"))
    assert 0 < max(float((after[name] - before[name]).detach().abs().max()) for name in before) < 1e-4


def test_one_term_of_a_stored_loss_can_be_overridden():
    model = starting_model({"loss": {"1": {"weight": 7}}}, "denoise").model
    stored = enhkit.load_model("denoise").objective.terms
    assert [term.weight for term in model.objective.terms] == [stored[0].weight, 7, *(t.weight for t in stored[2:])]


def test_a_model_folder_is_no_experiment_folder(cli, paired, tmp_path):
    enhkit.save_model(enhkit.load_model("denoise"), tmp_path / "mine")
    status, _, error = cli("train", paired, "-o", tmp_path / "mine")
    assert status == 2 and "is a model folder" in error


@pytest.mark.parametrize("older_checkpoint", [False, True])
def test_a_run_resumes_after_its_init_is_replaced_by_another_network(cli, paired, tmp_path, older_checkpoint):
    init = saved(tmp_path / "init")
    settings = f"init={init}", "model={loss_type: si_snr}", "schedule=constant"
    assert cli("train", paired, "-o", tmp_path / "unbroken", *settings, "trainer.max_steps=4")[0] == 0
    assert cli("train", paired, "-o", tmp_path / "exp", *settings, "trainer.max_steps=2")[0] == 0
    if older_checkpoint:
        state = torch.load(tmp_path / "exp/checkpoint.pt", weights_only=True)
        del state["init_config"]
        torch.save(state, tmp_path / "exp/checkpoint.pt")
    saved(init, separator=SMALL | {"layers": 2}, mask_type="irm")

    status, _, error = cli("train", paired, "-o", tmp_path / "exp", *settings, "model.separator.dropout=0.5")
    assert status == 2 and "model.separator.dropout was 0.0 and is now 0.5" in error
    status, _, log = cli("train", paired, "-o", tmp_path / "exp", *settings, "trainer.max_steps=4")
    assert status == 0 and "resuming after step 2" in log
    assert_close(*(enhkit.load_model(tmp_path / run / "last").state_dict() for run in ("exp", "unbroken")))


@pytest.mark.parametrize("older_checkpoint", [False, True])
@pytest.mark.parametrize("start", ["new", "trained", "trained with that head"])
def test_a_run_resumes_after_the_init_of_a_head_is_replaced(cli, paired, tmp_path, start, older_checkpoint):
    head = saved(tmp_path / "head")
    settings = [f"model.heads={{next: {{init: '{head}'}}}}", "model.rate=16000", "schedule=constant"]
    if start != "new":
        heads = {"next": {"model": {"name": "enhancement", "separator": SMALL | {"hidden": 4}}}}
        init = saved(tmp_path / "init", heads=heads if start == "trained with that head" else None)
        settings = [f"init={init}", "model={}", *settings]
    assert cli("train", paired, "-o", tmp_path / "unbroken", *settings, "trainer.max_steps=4")[0] == 0
    assert cli("train", paired, "-o", tmp_path / "exp", *settings, "trainer.max_steps=2")[0] == 0
    if older_checkpoint:
        state = torch.load(tmp_path / "exp/checkpoint.pt", weights_only=True)
        del state["head_inits"]
        torch.save(state, tmp_path / "exp/checkpoint.pt")
    saved(head, separator=SMALL | {"layers": 2})

    status, _, error = cli("train", paired, "-o", tmp_path / "exp", *settings, "model.heads.next.weight=3")
    assert status == 2 and "model.heads.next.weight was 1.0 and is now 3.0" in error
    status, _, log = cli("train", paired, "-o", tmp_path / "exp", *settings, "trainer.max_steps=4")
    assert status == 0 and "resuming after step 2" in log
    assert_close(*(enhkit.load_model(tmp_path / run / "last").state_dict() for run in ("exp", "unbroken")))

    other = saved(tmp_path / "other", separator=SMALL | {"layers": 3})
    status, _, error = cli("train", paired, "-o", tmp_path / "exp", *settings, f"model.heads.next.init={other}")
    assert status == 2 and "model.heads.next.model.separator.layers was 1 and is now 3" in error
