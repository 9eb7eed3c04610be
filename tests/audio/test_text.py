import gzip

import pytest

from enhkit import ConfigError
from enhkit.audio.corpus import field_paths
from enhkit.audio.text import parse_ctm, read_ctm, read_text


def test_a_ctm_in_any_order_packed_or_not(tmp_path):
    content = "\ufeff;; phones\r\na 1 0.5 0.25 B 0.9\r\n\r\nb\t1\t0\t1\té\r\na 1 0 0.5 A\r\n".encode()
    (tmp_path / "a.ctm").write_bytes(content)
    (tmp_path / "a.ctm.gz").write_bytes(gzip.compress(content))
    expected = {"a": [(0, 0.5, "A"), (0.5, 0.75, "B")], "b": [(0, 1, "é")]}
    assert read_ctm(tmp_path / "a.ctm") == read_ctm(tmp_path / "a.ctm.gz") == expected


@pytest.mark.parametrize("line", ["b 1 0,5 1 A", "b 1 0 nan A", "b 1 -1 1 A", "b 1 0 1", "b"])
def test_a_bad_line_spoils_only_its_own_id(tmp_path, line):
    intervals, problems = parse_ctm(f"a 1 0 1 A\n{line}")
    assert intervals["a"] == [(0, 1, "A")] and list(problems) == ["b"]
    (tmp_path / "a.ctm").write_text(f"a 1 0 1 A\n{line}")
    with pytest.raises(ConfigError, match="a.ctm: line 2 is not 'id channel"):
        read_ctm(tmp_path / "a.ctm")


def test_utf16_is_read_only_on_request(tmp_path):
    (tmp_path / "a").write_text("é", "utf-16")
    assert read_text(tmp_path / "a", utf16=True) == "é"
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        read_text(tmp_path / "a")


def test_fields_are_found_in_any_letter_case(tmp_path):
    for name in ("Noisy", "CLEAN", "Far_End"):
        (tmp_path / name).mkdir()
    (tmp_path / "Enrolment.scp").touch()
    fields = ("mixture", "references", "noises", "far_end", "enrolment")
    found = [[path.name for path in field_paths(tmp_path, field)] for field in fields]
    assert found == [["Noisy"], ["CLEAN"], [], ["Far_End"], ["Enrolment.scp"]]
