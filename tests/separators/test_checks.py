"""Every separator from a paper, in each of its forms, against the checks that plugins get."""

import pytest

from enhkit.testing import build_subject, check_separator, run_checks

STFT = {"name": "stft", "window": 64, "hop": 32}
CONV = {"name": "conv", "size": 16, "window": 64, "hop": 32}
TCN = {"name": "tcn", "size": 8, "hidden": 12, "skip": 6, "blocks": 2, "repeats": 1}
DPRNN = {"name": "dprnn", "size": 8, "hidden": 6, "chunk": 10, "blocks": 1}
ATTENTION = {"size": 8, "hidden": 12, "heads": 2, "layers": 1, "window": 9}
GRID = {"name": "tfgridnet", "size": 4, "hidden": 6, "blocks": 1, "heads": 2, "query_size": 2, "window": 9}
BSRNN = {"name": "bsrnn", "size": 6, "hidden": 6, "mask_hidden": 8, "blocks": 1, "bands": [[2000, 1000]]}
DCCRN = {"name": "dccrn", "channels": [4, 8], "hidden": 6, "layers": 1}

WITH_CAUSAL_FORM = [
    (TCN, CONV),
    (DPRNN, CONV),
    (ATTENTION | {"name": "transformer"}, STFT),
    (ATTENTION | {"name": "conformer", "kernel": 5}, STFT),
    (GRID | {"kernel": 4, "stride": 2}, STFT),
    (BSRNN, STFT),
    (DCCRN, STFT),
]
OTHER_FORMS = [
    (
        {
            "name": "sepformer",
            "size": 8,
            "hidden": 12,
            "heads": 2,
            "chunk": 10,
            "blocks": 1,
            "intra_layers": 1,
            "inter_layers": 1,
        },
        CONV,
    ),
    (TCN | {"skip": 0, "kernel": 4, "activation": "complex"}, STFT),
    (DPRNN | {"activation": "complex"}, STFT),
    (GRID | {"kernel": 3, "stride": 1}, STFT),
    (DCCRN | {"kernel": 3, "channels": [2, 4, 4]}, STFT | {"window": 76, "hop": 38}),
]


def name(part):
    return part["name"]


@pytest.mark.parametrize("separator, encoder", WITH_CAUSAL_FORM + OTHER_FORMS, ids=name)
def test_offline_form(separator, encoder):
    check_separator(separator, encoder=encoder, num_sources=2)


STREAMING = [(separator | {"causal": True}, encoder) for separator, encoder in WITH_CAUSAL_FORM] + [
    (DCCRN | {"look_ahead": True}, STFT),
    ({"name": "rnn", "hidden": 6}, STFT),
    ({"name": "band-gru", "size": 4, "inner": 4, "blocks": 1, "bands": [[2, 8], [1, 16]]}, STFT),
]


@pytest.mark.parametrize("separator, encoder", STREAMING, ids=name)
def test_causal_form(separator, encoder):
    results = list(run_checks(build_subject(separator, encoder=encoder, num_sources=2)))
    assert [str(result) for result in results if result.status != "passed"] == []
    assert "batch_first" in [result.name for result in results]
