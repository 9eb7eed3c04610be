"""Separators with further inputs and look-ahead, under every task."""

import shutil

import pytest
import torch
from torch import nn

import enhkit


class Informed(enhkit.MaskSeparator):
    causal = True
    look_ahead = 2
    inputs = {"far_end": enhkit.Input("aligned"), "enrolment": enhkit.Input("once")}

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.near, self.far, self.voice = (nn.Linear(space.size, 4) for _ in range(3))
        self.head = self.mask_head(4)

    def embed(self, name, frames, lengths):
        return enhkit.layers.masked_mean(self.voice(frames.abs()), lengths, [1])

    def masks(self, frames, lengths, state, far_end, enrolment):
        return self.head(self.near(frames.abs()) + self.far(far_end.abs()) + enrolment[:, None])


@pytest.fixture(autouse=True)
def informed(register, paired, tmp_path):
    register("separator", "informed", Informed)
    for split in ("train", "valid"):
        shutil.copytree(tmp_path / split / "noisy", tmp_path / split / "far_end")
        (tmp_path / split / "enrolment").mkdir()
        files = sorted((tmp_path / split / "clean").iterdir())
        for file, other in zip(files, reversed(files), strict=True):
            shutil.copy(other, tmp_path / split / "enrolment" / file.name)


@pytest.mark.parametrize("task", ["supervised", "adversarial", "{name: distil, teacher: denoise}"])
def test_the_layers_of_each_input_learn(run_paired, task):
    settings = "model.separator=informed", f"task={task}", "trainer.metrics=[sdr]"
    short, long = (run_paired(str(steps), *settings, f"trainer.max_steps={steps}") for steps in (1, 2))
    assert not any(torch.equal(short.last[name], long.last[name]) for name in long.last if name.endswith("weight"))


def test_a_teacher_gets_the_inputs_that_its_student_does_without(run_paired, tmp_path):
    teacher = run_paired("teacher", "model.separator=informed", "trainer.max_steps=1").folder
    task = f"task={{name: distil, teacher: {teacher}}}"
    assert run_paired("student", task, "trainer.max_steps=2").progress["skipped"] == 0
    shutil.rmtree(tmp_path / "train/far_end")
    with pytest.raises(enhkit.ConfigError, match="far_end"):
        run_paired("other", task)
