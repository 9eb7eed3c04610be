"""Three small graphs with DeepFilterNet's tensors. test_published.py has the real ones."""

import tarfile

import numpy as np
import pytest

import enhkit
from enhkit.inference import OnnxSession

RATE, BANDS, BINS = 16000, 8, 12
INI = """\
[train]
model = deepfilternet3
[df]
sr = 16000
fft_size = 320
hop_size = 160
nb_erb = 8
nb_df = 12
norm_tau = 1
min_nb_erb_freqs = 2
df_order = 5
df_lookahead = 2
[deepfilternet]
conv_lookahead = 2
"""
SKIPS = ", ".join(f"float[1,1,S,{BANDS}] e{index}" for index in range(4))
ENCODER = f"""(float[1,1,S,{BANDS}] feat_erb, float[1,2,S,{BINS}] feat_spec)
    => ({SKIPS}, float[1,S,{BANDS}] emb, float[1,2,S,{BINS}] c0) {{
    padded = Pad(feat_erb, pads)
    e0 = Conv(padded, kernel)
    e1 = Identity(e0)
    e2 = Identity(e0)
    e3 = Identity(e0)
    c0 = Identity(feat_spec)
    rows = Squeeze(e0, first)
    steps = Transpose<perm=[1,0,2]>(rows)
    memories = GRU<hidden_size={BANDS}>(steps, inward, onward)
    turned = Transpose<perm=[1,2,0,3]>(memories)
    emb = Squeeze(turned, first)
}}"""
GAINS = f"""(float[1,S,{BANDS}] emb, {SKIPS}) => (float[1,1,S,{BANDS}] m) {{
    sum = Add(emb, e0)
    varying = Mul(sum, depth)
    m = Add(varying, one)
}}"""
FILTERS = f"""(float[1,S,{BANDS}] emb, float[1,2,S,{BINS}] c0) => (float[1,S,{BINS},10] coefs) {{
    parts = Transpose<perm=[0,2,3,1]>(c0)
    varying = MatMul(parts, spread)
    coefs = Add(varying, centre)
}}"""


@pytest.fixture
def export(graph, tmp_path):
    """Writes the files. With a `depth` of 0 the gains are 1 and the filters pass their centre frame."""

    def write(depth=0.0, ini=INI, pads=(2, 0)):
        generator = np.random.default_rng(0)

        def noise(*shape):
            return generator.normal(0, 0.3, shape).astype(np.float32)

        recurrent = {"inward": noise(1, 3 * BANDS, BANDS), "onward": noise(1, 3 * BANDS, BANDS)}
        padding = np.array([0, 0, pads[0], 0, 0, 0, pads[1], 0])
        graph("export/enc.onnx", ENCODER, pads=padding, kernel=noise(1, 1, 3, 1), first=np.array([0]), **recurrent)
        graph("export/erb_dec.onnx", GAINS, depth=np.float32([depth]), one=np.float32([1]))
        graph("export/df_dec.onnx", FILTERS, spread=depth * noise(2, 10), centre=np.eye(10, dtype=np.float32)[4])
        (tmp_path / "export/config.ini").write_text(ini)
        return tmp_path / "export"

    return write


def test_neutral_gains_and_filters_give_the_input(export, imported, noisy, tmp_path):
    folder = export()
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as archive:
        archive.add(folder, "tmp/export")
    audio = noisy(RATE, 1)
    for sources in ([folder], [tmp_path / "model.tar.gz"], sorted(folder.glob("*.onnx"))):
        model = enhkit.load(imported("import-onnx", *sources, "--as", "deepfilternet"))
        np.testing.assert_allclose(model.enhance(audio, RATE), audio, atol=1e-6)
    assert model.traits.latency == 4 * 160


def test_the_graphs_get_state_and_streams_equal_files(export, imported, noisy, snr):
    folder = imported("import-onnx", export(depth=0.5), "--as", "deepfilternet")
    assert len(OnnxSession(folder / "enc.onnx").get_inputs()) == 4
    model = enhkit.load(folder)
    audio = noisy(RATE, 1.5)
    stream = model.stream(RATE)
    live = np.concatenate([*map(stream.push, np.array_split(audio, 170)), stream.flush()])
    assert snr(live, model.enhance(audio, RATE)) > 100
    assert snr(live, audio) < 30


def test_a_graph_that_sees_ahead_is_refused(export, refusal):
    assert "enc.onnx cannot stream" in refusal("import-onnx", export(pads=(1, 1)), "--as", "deepfilternet")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("deepfilternet3", "deepfilternet2", "only deepfilternet3"),
        ("nb_df = 12", "nb_df = 16", "feat_spec ends in an axis of 12"),
        ("df_order = 5", "df_order = 3", "coefs ends in an axis of 10"),
        ("conv_lookahead = 2", "conv_lookahead = 0", "must be equal"),
        ("sr = 16000\n", "", "lacks 'sr'"),
    ],
)
def test_settings_that_do_not_fit(export, refusal, old, new, message):
    assert message in refusal("import-onnx", export(ini=INI.replace(old, new)), "--as", "deepfilternet")


def test_missing_and_damaged_files(export, refusal, tmp_path):
    assert "erb_dec.onnx, df_dec.onnx not found" in refusal(
        "import-onnx", export() / "enc.onnx", "--as", "deepfilternet"
    )
    (tmp_path / "cut.tar.gz").write_bytes(b"\x1f\x8b\x08")
    assert "not a whole tar archive" in refusal("import-onnx", tmp_path / "cut.tar.gz", "--as", "deepfilternet")
