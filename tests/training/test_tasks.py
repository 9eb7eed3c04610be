import shutil

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import enhkit
from enhkit import Batch, ConfigError
from enhkit.audio import find_audio, read_audio
from enhkit.training import Distil, Phase, Task, validate
from enhkit.training.discriminators import MetricGan, MultiResolution

JUDGES = "[{name: multi_resolution, channels: 2, windows: [64, 256]}, {name: metric_gan, metric: sdr, scale: [-9, 20]}]"
ADVERSARIAL = f"task={{name: adversarial, discriminators: {JUDGES}}}"
DISTIL = "task={name: distil, teacher: denoise}"


def same(first, second):
    assert_close(first, second, rtol=0, atol=0)


@pytest.fixture
def speech(sample):
    """Two half seconds of speech at 16 kHz, and the same in noise."""
    clean = read_audio(find_audio(sample / "speech/dev")[0], 16000)[0][8000:24000, 0]
    clean = torch.from_numpy(clean).view(2, -1)
    return clean, clean + 0.5 * clean.std() * torch.randn_like(clean)


@pytest.mark.parametrize("task", [ADVERSARIAL, DISTIL])
def test_a_task_resumes_exactly_and_stays_out_of_the_model_folder(run_paired, task):
    settings = task, "schedule=constant", "trainer.rollback=true", "trainer.accumulate=2", "trainer.validate_every=2"
    whole = run_paired("whole", *settings, "trainer.max_steps=4")
    run_paired("broken", *settings, "trainer.max_steps=2")
    resumed = run_paired("broken", *settings, "trainer.max_steps=4")
    same(resumed.last, whole.last)
    same(resumed.checkpoint["learner"]["task"], whole.checkpoint["learner"]["task"])
    plain = run_paired("plain", *settings[1:], "trainer.max_steps=4")
    assert whole.last.keys() == plain.last.keys()
    assert not all(torch.equal(whole.last[name], plain.last[name]) for name in plain.last)
    with pytest.raises(ConfigError, match="task was"):
        run_paired("plain", *settings)


@pytest.mark.parametrize("task", [ADVERSARIAL, DISTIL])
def test_a_task_runs_in_half_precision_on_the_device(run_paired, task, device):
    settings = "model.rate=16000", f"trainer.device={device}", "trainer.precision=bf16", "trainer.max_steps=2"
    done = run_paired("a", task, *settings)
    assert done.progress["skipped"] == 0 and np.isfinite(done.progress["best"])


def test_during_the_warm_up_only_the_discriminators_learn_from_the_contest(run_paired):
    first = run_paired("first", ADVERSARIAL, "task.warmup_steps=3", "task.optimizer.lr=1e-30", "trainer.max_steps=3")
    warm = run_paired("warm", ADVERSARIAL, "task.warmup_steps=3", "trainer.max_steps=3")
    assert_close(warm.last, run_paired("plain", "trainer.max_steps=3").last)
    before, after = (run.checkpoint["learner"]["task"] for run in (first, warm))
    assert all(not torch.equal(before[name], after[name]) for name in before if name.endswith("bias"))


def test_metric_gan_trains_on_when_its_first_batches_have_no_speech(run_paired, register):
    class LateSpeech(enhkit.Dataset):
        fields = frozenset({"mixture", "references"})
        endless = True

        def __len__(self):
            return 20

        def item(self, index, rng):
            speech, noise = 0.1 * rng.standard_normal((2, 2000), np.float32)
            if index < 10:
                speech[:] = 0
            return {"mixture": speech + noise, "references": speech[None]}

    register("dataset", "late", LateSpeech)
    done = run_paired("a", ADVERSARIAL, "data.train=late", "trainer.max_steps=3")
    assert done.progress["step"] == 3 and done.progress["skipped"] == 0


def test_a_loss_moves_only_the_weights_of_its_own_phase(run, register):
    class Rivals(Task):
        def __init__(self, model):
            super().__init__(model)
            self.rival = nn.ParameterList([torch.ones(())])

        def phases(self):
            return super().phases() | {"rival": Phase(self.rival, self.rival_loss, enhkit.Part("sgd"))}

        def loss(self, batch):
            step = self.model(batch)
            return enhkit.Step(step.loss - 100 * self.rival[0], step.weight)

        def rival_loss(self, batch):
            return enhkit.Step(self.rival[0] + 100 * self.model.net[0].bias.sum(), 1)

    register("task", "rivals", Rivals)
    done = run("a", "task=rivals", "trainer.max_steps=1")
    same(done.last, run("b", "trainer.max_steps=1").last)
    assert done.checkpoint["learner"]["task"]["rival.0"] == pytest.approx(1 - 1e-3)


def test_any_model_that_gives_waveforms_can_be_judged(run_paired, register):
    class Filter(enhkit.Model):
        fields = {"mixture": "", "references": ""}

        def __init__(self):
            super().__init__(8000)
            self.conv = nn.Conv1d(1, 1, 5, padding=2)

        def predict(self, batch):
            return Batch({"estimates": self.conv(batch["mixture"][:, None])})

        def forward(self, batch):
            return enhkit.Step(0 * self.predict(batch)["estimates"].sum(), len(batch))

    register("model", "filter", Filter)
    settings = "model=filter", ADVERSARIAL, "trainer.monitor=sdr"
    short, long = (run_paired(str(steps), *settings, f"trainer.max_steps={steps}") for steps in (1, 2))
    assert not torch.equal(short.last["conv.weight"], long.last["conv.weight"])


@pytest.mark.parametrize("kind", [MultiResolution, lambda rate, **keys: MetricGan(rate, metric="stoi", **keys)])
@pytest.mark.parametrize("loss", ["generator_loss", "discriminator_loss"])
def test_a_judgement_ignores_padding_and_level_and_survives_silence(speech, kind, loss):
    clean, noisy = speech
    judge = getattr(kind(16000, channels=4).eval(), loss)
    lengths = torch.tensor([8000, 7001])
    padded = judge(*(enhkit.layers.zero_padding(signal, lengths) for signal in (noisy, clean)), lengths)
    assert_close(padded[1:], judge(0.01 * noisy[1:, :7001], 0.01 * clean[1:, :7001], None), rtol=1e-3, atol=1e-5)
    assert judge(torch.zeros(2, 8000), torch.zeros(2, 8000), None).isfinite().all()


def learn(judge, estimates, references, steps):
    optimizer = torch.optim.Adam(judge.parameters(), 1e-2)
    for _ in range(steps):
        optimizer.zero_grad()
        judge.discriminator_loss(estimates, references, None).mean().backward()
        optimizer.step()
    return judge.eval()


def test_the_multi_resolution_discriminator_learns_to_tell_noisy_from_clean(speech):
    clean, noisy = speech
    judge = learn(MultiResolution(16000, windows=[256], channels=4, feature_weight=0), noisy, clean, 40)
    assert judge.generator_loss(clean, clean, None).max() < 0.2 < 0.6 < judge.generator_loss(noisy, clean, None).min()


def test_metric_gan_learns_pesq(speech):
    pesq = pytest.importorskip("pesq").pesq
    clean, noisy = (signal.view(1, -1) for signal in speech)
    judge = MetricGan(16000, channels=4)
    quality = judge.quality(noisy, clean, None)
    assert 1 + 3.5 * float(quality) == pytest.approx(pesq(16000, clean[0].numpy(), noisy[0].numpy(), "wb"), abs=1e-3)
    judge.quality = lambda *signals: quality
    learn(judge, noisy, clean, 60)
    assert_close(
        judge(torch.cat([noisy, clean]), clean.repeat(2, 1), None).tolist(), [float(quality), 1.0], atol=0.1, rtol=0
    )


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("teacher", ["name", "folder", "graph"])
def test_the_references_are_what_the_teacher_gives_users(speech, tmp_path, teacher, rate, device):
    enhkit.save_model(enhkit.load_model("denoise"), tmp_path)
    graph = enhkit.registry.get_registry().load("bundled", "denoise") / "model.onnx"
    student = enhkit.build_model({"rate": rate, "separator": {"name": "rnn", "hidden": 4, "num_noises": 1}})
    task = Distil(student, {"name": "denoise", "folder": str(tmp_path), "graph": str(graph)}[teacher])
    lengths = torch.tensor([8000, 5000])
    mixture = enhkit.layers.zero_padding(speech[1], lengths)
    taught = task.complete(Batch({"mixture": mixture}, {"mixture": lengths}).to(device)).to("cpu")
    expected = enhkit.load("denoise").enhance(mixture[1, :5000], rate)
    assert_close(taught["references"][1, 0], nn.functional.pad(expected, (0, 3000)), atol=2e-3, rtol=0)
    assert_close(taught["references"][:, 0] + taught["noises"][:, 0], mixture)
    assert set(task.fields) == {"mixture"}


def test_the_teachers_way_on_a_gpu_gives_the_same_references(speech):
    task = Distil(enhkit.build_model({"separator": {"name": "rnn", "hidden": 4}}), "denoise")
    lengths = torch.tensor([8000, 5000])
    batch = Batch({"mixture": enhkit.layers.zero_padding(speech[1], lengths)}, {"mixture": lengths})
    assert_close(task._teach_batch(task._module, batch), task.complete(batch)["references"], atol=2e-3, rtol=0)


def test_true_references_judge_a_student_that_also_estimates_the_noise(speech):
    clean, noisy = speech
    task = Distil(enhkit.build_model({"separator": {"name": "rnn", "hidden": 4, "num_noises": 1}}), "denoise")
    completed = task.complete(Batch({"mixture": noisy, "references": clean[:, None]}))
    same(completed["references"][:, 0], clean)
    same(completed["noises"][:, 0], noisy - clean)


def test_a_student_learns_from_recordings_without_references(run_paired, tmp_path):
    labelled = run_paired("labelled", DISTIL)
    for name in ("train", "valid"):
        shutil.rmtree(tmp_path / name / "clean")
    done = run_paired("unlabelled", DISTIL)
    same(done.last, labelled.last)
    assert done.history[0]["loss"] != labelled.history[0]["loss"]
    begun = run_paired("begun", DISTIL, "trainer.max_steps=1", f"data.valid.path={tmp_path}/train")
    assert validate(begun.config, done.folder / "last")["si_snr"] > begun.history[0]["si_snr"]
    assert validate(done.config, done.folder)["loss"] == pytest.approx(done.progress["best"], rel=1e-5)
    with pytest.raises(ConfigError, match="stoi needs references, and the validation data has none"):
        run_paired("a", DISTIL, "trainer.monitor=stoi")
    with pytest.raises(ConfigError, match="lacks what the model trains on: no references"):
        run_paired("a", DISTIL, "task.reference_weight=0.5")


def test_the_references_share_of_the_loss_blends_the_two_updates(run_paired):
    settings = "trainer.max_steps=1", "trainer.clip=0", "model.loss_type=magnitude"
    taught, true = run_paired("taught", DISTIL, *settings).last, run_paired("true", *settings).last
    both = run_paired("both", DISTIL, "task.reference_weight=0.25", *settings).last
    assert_close(both, {name: 0.75 * taught[name] + 0.25 * true[name] for name in both})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["task=distil"], "task.teacher: this key is required"),
        ([DISTIL, "task.teacher=denoize"], "task: denoize is neither"),
        ([DISTIL, "model.num_sources=2"], r"gives 1 source\(s\) and the student 2"),
        (["task={name: adversarial, discriminators: [multi]}"], "task.discriminators.0: no discriminator named"),
        (["task={name: adversarial, discriminators: [{name: metric_gan, metric: sdr}]}"], "give scale"),
        (["task={name: adversarial, discriminators: [{name: metric_gan, metric: stoi}]}"], "stoi can score no item"),
        (["task={name: adversarial, optimizer: {lr: 0}}"], "task.optimizer: lr must be more than 0"),
    ],
)
def test_a_bad_task_is_one_message_and_writes_nothing(run_paired, tmp_path, settings, message):
    with pytest.raises(ConfigError, match=message):
        run_paired("a", *settings)
    assert not (tmp_path / "a").exists()
