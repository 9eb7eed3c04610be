import kaldiio
import numpy as np
import pytest

from enhkit import ConfigError, InputError
from enhkit.audio import Segment, read_audio, read_scp, read_segments, read_table, write_audio


@pytest.mark.parametrize(
    "text",
    [
        "a {0}/my take.wav\nb {0}/é.wav\n",
        "\ufeffa\t{0}/my take.wav \r\n\r\n  b   {0}/é.wav",
        '# two takes\ra "{0}/my take.wav"\rb é.wav\r',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "é.wav").touch()
    (tmp_path / "wav.scp").write_bytes(text.format(tmp_path).encode())
    assert read_scp(tmp_path / "wav.scp") == {"a": tmp_path / "my take.wav", "b": tmp_path / "é.wav"}


@pytest.mark.parametrize(
    "read, content, message",
    [
        (read_table, b"a 1\n\nb 2\na 3\n", "line 4: the id a is already on line 1"),
        (read_table, "a 1\n".encode("utf-16"), "save it as UTF-8"),
        (read_table, "a 1\n".encode("utf-16-le"), "save it as UTF-8"),
        (read_scp, b"a.wav\n", "line 1: expected an id, a space and a path"),
        (read_segments, b"u r 0,5 1,5\n", "line 1: expected an id, a recording"),
        (read_segments, b"u r 2 1\n", "line 1: a segment starts"),
        (read_segments, b"u r 0 nan\n", "line 1: a segment starts"),
    ],
)
def test_a_bad_table_names_its_line(tmp_path, read, content, message):
    (tmp_path / "table").write_bytes(content)
    with pytest.raises(ConfigError, match=message):
        read(tmp_path / "table")


def test_segments(tmp_path):
    (tmp_path / "segments").write_text("u1 r 0 1.5\nu2 r 1.5 -1\n")
    assert read_segments(tmp_path / "segments") == {"u1": Segment("r", 0, 1.5), "u2": Segment("r", 1.5, None)}


def test_commands_run_only_when_allowed(tmp_path):
    write_audio(tmp_path / "a.wav", np.full(100, 0.25), 8000)
    (tmp_path / "wav.scp").write_text(f"a touch '{tmp_path}/ran'; cat '{tmp_path}/a.wav' |\nb echo no >&2; exit 3|\n")
    with pytest.raises(ConfigError, match="line 1: .*--allow-pipes"):
        read_scp(tmp_path / "wav.scp")
    assert not (tmp_path / "ran").exists()
    sources = read_scp(tmp_path / "wav.scp", allow_pipes=True)
    assert read_audio(sources["a"])[0].sum() == 25
    with pytest.raises(InputError, match="status 3. no"):
        read_audio(sources["b"])


@pytest.mark.parametrize("function", [None, "soundfile", "pickle"])
def test_archives_from_kaldiio(tmp_path, function):
    audio = {key: (8000, np.arange(300 * size, dtype=np.int16)) for size, key in enumerate("ab", 1)}
    kaldiio.save_ark(str(tmp_path / "a.ark"), audio, scp=str(tmp_path / "wav.scp"), write_function=function)
    for key, source in read_scp(tmp_path / "wav.scp").items():
        if function == "pickle":
            with pytest.raises(InputError, match="no audio at this offset"):
                read_audio(source)
        else:
            np.testing.assert_array_equal(read_audio(source)[0][:, 0] * 32768, audio[key][1])


def test_a_segment_may_name_its_channel(tmp_path):
    (tmp_path / "segments").write_text("u r 0 1.5 1\n")
    assert read_segments(tmp_path / "segments") == {"u": Segment("r", 0, 1.5, (1,))}
    (tmp_path / "segments").write_text("u r 0 1.5 left\n")
    with pytest.raises(ConfigError, match="line 1: only a channel's number"):
        read_segments(tmp_path / "segments")


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_several_files_on_a_line_are_channels(tmp_path, subtype):
    samples = np.random.default_rng(0).uniform(-1, 1, (100_000, 3))
    write_audio(tmp_path / "left and right.wav", samples[:, :2], 8000, subtype)
    write_audio(tmp_path / "centre.wav", samples[:, 2], 8000, subtype)
    write_audio(tmp_path / "a.wav copy.wav", samples[:9], 8000)
    lines = ["a left and right.wav\tcentre.wav", "b a.wav copy.wav", 'c centre.wav "a.wav copy.wav"']
    (tmp_path / "wav.scp").write_text("\n".join(lines))
    sources = read_scp(tmp_path / "wav.scp")
    parts = [read_audio(tmp_path / name)[0] for name in ("left and right.wav", "centre.wav")]
    np.testing.assert_array_equal(read_audio(sources["a"])[0], np.hstack(parts))
    assert sources["b"] == tmp_path / "a.wav copy.wav"
    with pytest.raises(InputError, match="channels of one recording, and they differ"):
        read_audio(sources["c"])
