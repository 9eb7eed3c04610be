import re

import pytest

import enhkit
from enhkit.config import apply_overrides, read_config, to_plain, write_config


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    return read_config(tmp_path / "c.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_read_as_people_mean_them(tmp_path, encoding):
    text = "lr: 1e-3\r\nseed: 010\r\nsteps: 10_000\r\nday: 2024-01-02\r\ntime: 1:30\r\nname: é\r\nempty:\r\n"
    assert read(tmp_path, text, encoding) == {
        "lr": 0.001, "seed": 10, "steps": 10000, "day": "2024-01-02", "time": "1:30", "name": "é", "empty": None,
    }  # fmt: skip


def test_what_is_written_reads_back(tmp_path):
    config = {"text": ["1e-3", "010", "no", "", "089", "é"], "numbers": [1e-9, 1e20, -3, float("inf")], "none": None}
    write_config(config, tmp_path / "c.yaml")
    assert read_config(tmp_path / "c.yaml") == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n  b: 1\n  b: 2\n", "line 3: a.b is already set on line 2"),
        ("a:\n\tb: 1\n", "spaces, not tabs"),
        ('a: "C:\\Users\\me"', "Windows path"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a:1", "a space after each colon"),
        ("a: &a [*a]", "aliases"),
    ],
)
def test_bad_yaml_names_its_cause(tmp_path, text, message):
    with pytest.raises(enhkit.ConfigError, match=message):
        read(tmp_path, text)


def test_an_override_leaves_an_aliased_twin_alone(tmp_path):
    config = read(tmp_path, "train: &data {snr: [0, 5]}\nvalid:\n  <<: *data\n  count: 2\n")
    changed = apply_overrides(config, ["train.snr.1=1e1", "new.key=a=b"])
    assert changed == {"train": {"snr": [0, 10.0]}, "valid": {"snr": [0, 5], "count": 2}, "new": {"key": "a=b"}}
    assert config["train"]["snr"] == [0, 5]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("separator.hiden=3", "model.separator.hiden: unknown key. Did you mean 'hidden'?"),
        ("separator.hidden=big", "model.separator.hidden: expected a whole number, not 'big'"),
        ("separator.hidden=true", "model.separator.hidden: expected a whole number"),
        ("separator.hidden=-1", "model.separator: "),
        ("separator.cell=rnn", "expected one of lstm, gru"),
        ("separator.num_sources=2", "model.separator.num_sources: this is set by the section above"),
        ("separator=rn", "model.separator: no separator named 'rn' is installed. Did you mean 'rnn'?"),
        ("encoder={name: stft, hop: 600}", "model.encoder: hop (600)"),
        ("loss=[{weight: 1}, {wieght: 2}]", "model.loss.1.wieght: unknown key"),
        ("loss=[{criterion: {name: multi_resolution_stft, windows: [64, x]}}]", "model.loss.0.criterion.windows.1"),
        ("rate", "not of the form KEY=VALUE"),
    ],
)
def test_errors_name_the_key(override, message):
    with pytest.raises(enhkit.ConfigError, match=re.escape(message)):
        enhkit.build_model(apply_overrides({"separator": "rnn"}, [override]))


def test_building_resolves_defaults_without_touching_the_input():
    config = {"separator": {"name": "rnn", "hidden": 8}}
    resolved = to_plain(enhkit.build_model(config).config)
    assert config == {"separator": {"name": "rnn", "hidden": 8}}
    assert (resolved["separator"]["cell"], resolved["encoder"]["hop"]) == ("lstm", 256)
    assert to_plain(enhkit.build_model(resolved).config) == resolved


@pytest.mark.parametrize("entry", ["? *n29\n: 1", "? {a: *n29}\n: 1", "a: {*n29 : 1}", "a: *n29", "a: {<<: *m29}"])
def test_aliases_obey_the_limit_wherever_they_stand(tmp_path, monkeypatch, entry):
    monkeypatch.setattr(enhkit.config.reading, "MAX_VALUES", 10_000)
    lines = ["n0: &n0 [x, x]", "m0: &m0 {x: 1}"]
    for level in range(1, 30):
        lines.append(f"n{level}: &n{level} [*n{level - 1}, *n{level - 1}]")
        lines.append(f"m{level}: &m{level} {{<<: [*m{level - 1}, *m{level - 1}]}}")
    with pytest.raises(enhkit.ConfigError, match="plain name|once its aliases are expanded"):
        read(tmp_path, "\n".join([*lines, entry]))


def test_a_section_without_a_name_amends_the_default_part():
    assert enhkit.build_model({"encoder": {"hop": 128}, "separator": {"name": "rnn", "hidden": 4}}).space.hop == 128
