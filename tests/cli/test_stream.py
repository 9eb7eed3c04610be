import pytest
import torch

import enhkit
from enhkit.inference.threads import torch_threads


@pytest.mark.parametrize(("variable", "expected"), [(None, 1), ("2", 2)])
def test_a_torch_model_streams_on_one_thread_unless_the_user_chose(variable, expected, piped, tmp_path, monkeypatch):
    counts = []

    class Counting(enhkit.MaskSeparator):
        causal = True

        def masks(self, frames, lengths, state):
            counts.append(torch.get_num_threads())
            return torch.ones_like(frames.real)[:, None]

    enhkit.register("separator", "counting", Counting)
    enhkit.save_model(enhkit.build_model({"separator": "counting"}), tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if variable:
        monkeypatch.setenv("OMP_NUM_THREADS", variable)
    with torch_threads(2):
        status, output, _ = piped(bytes(4000), "stream", "--rate", 16000, "--model", tmp_path)
        assert torch.get_num_threads() == 2
    assert (status, len(output)) == (0, 4000)
    assert counts[-1] == expected
