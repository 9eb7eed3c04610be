import base64
import csv
import io
import os
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile

from enhkit.audio import resample

PAIR = ("--ref", "clean", "--est", "enhanced")


pytestmark = pytest.mark.usefixtures("in_this_process")


def si_snrs(result):
    return {key: row["si_snr"] and round(row["si_snr"]) for key, row in result["files"].items()}


def test_the_voicebank_subset_gets_its_known_scores(score, corpus, write):
    pytest.importorskip("pesq")
    pair = ("--ref", corpus / "voicebank/clean", "--est", corpus / "voicebank/noisy")
    _, result, _ = score(*pair, "--jobs", 1, metrics="pesq_wb,stoi")
    assert result["mean"] == pytest.approx({"pesq_wb": 1.961, "stoi": 0.907}, abs=5e-4)


def test_defaults_with_the_unprocessed_scores_beside_them(score, folders):
    status, result, _ = score(*PAIR, "--mix", "noisy", metrics=None)
    assert status == 0 and {"stoi", "estoi", "si_snr", "si_snri", "sdr", "sdri"} <= set(result["mean"])
    assert si_snrs(result) == {"a": 10, "b": 15, "c": 20} and set(result["count"].values()) == {3}
    assert result["mean"]["si_snri"] == pytest.approx(15, abs=0.2)
    assert result["unprocessed"]["mean"]["si_snr"] == pytest.approx(0, abs=0.2)
    assert score("--ref", ".", "--est", "enhanced", metrics=None)[1] == result


def test_the_table_shows_counts(cli, folders):
    _, out, _ = cli("score", *PAIR, "--est", "noisy", "--metrics", "si_snr")
    assert re.fullmatch(r"metric +enhanced +noisy\nsi_snr +1[45]\.\d+ \(3\) +-?0\.\d+ \(3\)\n", out)


def test_a_score_that_cannot_be_had_is_missing_and_not_averaged(score, folders, write, speech):
    cases = {"short": (speech[0][:800],) * 2, "void": (0 * speech[0], speech[0])}
    before = score(*PAIR, metrics=None)[1]
    for name, (reference, estimate) in cases.items():
        write(f"clean/{name}.wav", reference)
        write(f"enhanced/{name}.wav", estimate)
    status, result, error = score(*PAIR, metrics=None)
    assert status == 0 and result["count"] == before["count"] | {"si_snr": 4}
    assert {**result["mean"], "si_snr": 0} == {**before["mean"], "si_snr": 0}
    assert result["files"]["short"]["stoi"] is None
    assert result["missing"]["void"]["stoi"] == "the reference is silent" and "the reference is silent" in error


def test_bad_files_are_all_named_and_the_rest_scored(score, folders, write, speech):
    for name in ("absent", "cut", "broken", "nan", "empty"):
        write(f"clean/{name}.wav", speech[0])
    write("enhanced/cut.wav", speech[0][:9000])
    write("enhanced/nan.wav", np.where(np.arange(24000) == 8000, np.nan, speech[0]))
    write("enhanced/empty.wav", speech[0][:0])
    write("enhanced/stray.wav", speech[0])
    Path("enhanced/broken.wav").write_text("not audio")
    status, result, error = score(*PAIR)
    assert status == 1 and result["count"]["si_snr"] == 8
    assert si_snrs(result) == {"a": 10, "b": 15, "c": 20, "stray": None} | dict.fromkeys(result["failures"], -80)
    assert set(result["failures"]) == {"absent", "cut", "broken", "nan", "empty"}
    assert set(result["errors"]) == {"absent", "cut", "broken", "nan", "empty", "stray"} and error.count("error:") == 6
    assert "lasts 0.56 s and the reference 1.50 s" in error


def test_names_pair_across_formats_rates_channels_and_tables(score, write, speech, add_noise):
    noisy = add_noise(speech[0], 10)
    write("clean/sub/caf\u00e9.flac", speech[0])
    write("enhanced/sub/cafe\u0301.wav", np.stack([resample(noisy, 16000, 48000)[:-30]] * 2, 1) * [0, 1], 48000)
    assert si_snrs(score(*PAIR, "--channel", 1)[1]) == {"sub/café": 10}
    write("other name.wav", noisy)
    assert si_snrs(score("--ref", "clean/sub/café.flac", "--est", "other name.wav")[1]) == {"café": 10}
    Path("wav.scp").write_text("sub/café other name.wav\r\n\r\n", encoding="utf-8-sig")
    assert si_snrs(score("--ref", "clean", "--est", "wav.scp")[1]) == {"sub/café": 10}


def test_names_that_differ_get_a_hint_that_works(score, write, speech, add_noise):
    write("clean/clean_fileid_7.wav", speech[0])
    write("enhanced/book_snr10_fileid_7.wav", add_noise(speech[0], 10))
    status, _, error = score(*PAIR)
    assert status == 2 and "--match" in error
    assert si_snrs(score(*PAIR, "--match", r"fileid_\d+")[1]) == {"fileid_7": 10}


@pytest.mark.parametrize("layout", ["out/{key}_s{source}.wav", "out/s{source}/{key}.wav"])
def test_sources_are_scored_in_their_best_order(score, write, speech, add_noise, layout):
    orders = {"x": (2, 0, 1), "y": (0, 1, 2)}
    for key, order in orders.items():
        write(f"set/mix/{key}.wav", sum(speech))
        for source, index in enumerate(order, 1):
            write(f"set/s{source}/{key}.wav", speech[source - 1])
            write(layout.format(key=key, source=source), add_noise(speech[index], 10 + 5 * index))
    _, result, _ = score("--ref", "set", "--est", "out")
    assert si_snrs(result) == {"x": 15, "y": 15} and result["mean"]["si_snri"] > 15
    _, two, _ = score("--ref", "set/s1", "--ref", "set/s3", "--est", "out")
    assert si_snrs(two) == {"x": 15, "y": 15}
    write("set/s1/x.wav", 0 * speech[0])
    Path(layout.format(key="y", source=2)).unlink()
    status, result, error = score("--ref", "set", "--est", "out")
    assert status == 1 and "the estimate of source 2 is missing" in error
    assert result["files"]["x"]["si_snr"] == pytest.approx(17.5, abs=0.2)


def test_speakers_called_s1_and_s2_are_not_sources(score, write, speech, add_noise):
    for name, audio in zip(["s1/a", "s2/b"], speech, strict=False):
        write(f"clean/{name}.wav", audio)
        write(f"enhanced/{name}.wav", add_noise(audio, 10))
    assert si_snrs(score(*PAIR)[1]) == {"s1/a": 10, "s2/b": 10}


def test_narrow_band_references_get_narrow_band_pesq(score, write, speech):
    pytest.importorskip("pesq")
    for folder in ("clean", "enhanced"):
        write(f"{folder}/a.wav", resample(speech[0], 16000, 8000), 8000)
    assert "pesq_nb" in score(*PAIR, metrics=None)[1]["mean"]
    assert "use pesq_nb" in score(*PAIR, metrics="pesq_wb")[1]["missing"]["a"]["pesq_wb"]


def test_without_the_extra_the_rest_is_scored(score, folders, monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    monkeypatch.setitem(sys.modules, "speechmos", None)
    status, result, error = score(*PAIR, metrics=None)
    assert status == 0 and list(result["mean"]) == ["stoi", "estoi", "si_snr", "sdr"] and '".[metrics]"' in error
    for status, _, error in (score(*PAIR, metrics="pesq_wb"), score("--est", "enhanced", metrics=None)):
        assert status == 2 and '".[metrics]"' in error


def test_word_error_rate_counts_words_not_files(score, folders, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setattr("enhkit.metrics.measures.transcribe", lambda audio, rate: "It costs $25.")
    Path("text").write_text("a IT COSTS TWENTY FIVE DOLLARS\nb IT COSTS TWENTY FIVE DOLLARS A DAY\n")
    _, result, error = score("--est", "enhanced", "--text", "text", metrics="wer")
    assert result["mean"]["wer"] == pytest.approx(100 * 2 / 8) and "c: no wer: it has no transcript" in error


def test_merged_shards_equal_one_run(score, folders, cli):
    Path("enhanced/b.wav").unlink()
    arguments = (*PAIR, "--est", "noisy", "--mix", "noisy")
    whole = score(*arguments)
    for index in range(1, 5):  # The last shard is empty.
        cli("score", *arguments, "--metrics", "si_snr", "--shard", f"{index}/4", "--json", f"{index}.json")
    assert score("--merge", "4.json", "2.json", "3.json", "1.json") == whole
    assert set(whole[1]["systems"]) == {"enhanced", "noisy"}
    for files in (["1.json", "2.json", "3.json"], ["1.json", "2.json", "3.json", "3.json"]):
        status, _, error = score("--merge", *files)
        assert status == 2 and "each of the 4 shard(s) once" in error
    cli("score", *PAIR, "--metrics", "si_snr", "--shard", "4/4", "--json", "4.json")
    assert "not of one run" in score("--merge", "1.json", "2.json", "3.json", "4.json")[2]
    Path("4.json").write_text("[]")
    assert "is not what" in score("--merge", "4.json")[2]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--ref", "clean"], "give --est"),
        (["--ref", "nowhere", "--est", "enhanced"], "nowhere does not exist"),
        ([*PAIR, "--est", "./enhanced"], "given twice"),
        ([*PAIR, "--metrics", "stio"], "Did you mean 'stoi'"),
        (["--est", "enhanced", "--metrics", "stoi"], "needs references"),
        ([*PAIR, "--csv", "clean/a.wav"], "cannot be written"),
        ([*PAIR, "--csv", "clean/a.wav/x.csv"], "not a writable folder"),
        ([*PAIR, "--csv", "x", "--json", "x"], "another output"),
        ([*PAIR, "--shard", "0/2"], "K/N"),
        ([*PAIR, "--match", "("], "regular expression"),
    ],
)
def test_wrong_usage(cli, folders, arguments, message):
    status, out, error = cli("score", *arguments)
    assert (status, out) == (2, "") and message in error


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += f"{data}\n"


def test_the_report_is_self_contained_and_plays_the_worst_file_first(score, folders):
    _, result, _ = score(*PAIR, "--mix", "noisy", "--report", "report.html")
    page = Page("report.html")
    links = [(tag, value) for tag, own in page.tags for key, value in own.items() if key in ("src", "href")]
    assert [tag for tag, _ in links] == ["img", "audio"] * 9 and all(value.startswith("data:") for _, value in links)
    assert f"{result['mean']['si_snr']:.3f}\n± {result['margin']['si_snr']:.3f}" in page.text
    played, _ = soundfile.read(io.BytesIO(base64.b64decode(links[5][1].partition(",")[2])))
    np.testing.assert_allclose(played, soundfile.read("enhanced/a.wav")[0], atol=1e-4)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_report_of_a_private_recording_is_private(score, folders):
    os.chmod("clean/b.wav", 0o600)
    score(*PAIR, "--report", "report.html")
    assert os.stat("report.html").st_mode & 0o777 == 0o600


def test_names_stay_text_in_the_report_the_spreadsheet_and_the_terminal(cli, write, speech):
    names, system = ["<script>alert($count)", "=1+1", '"><b>[red]\x1b[2J'], "<marquee>&amp;"
    for name in names:
        write(f"clean/{name}.wav", speech[0])
        write(f"{system}/{name}.wav", speech[1] * (name != names[2]))
    outputs = ("--report", "report.html", "--csv", "scores.csv")
    _, out, error = cli("score", "--ref", "clean", "--est", system, "--est", "clean", "--metrics", "si_snr", *outputs)
    page = Page("report.html")
    assert not {"script", "marquee"} & {tag for tag, _ in page.tags}
    assert all(name in page.text for name in (*names, system))
    assert system in out and "[red]" in error and "\x1b" not in error
    with open("scores.csv", encoding="utf-8-sig", newline="") as source:
        rows = {row["id"]: row for row in csv.DictReader(source) if row["system"] == system}
    assert set(rows) == {names[0], "'=1+1", names[2]}
    assert rows[names[2]]["si_snr"] == "-80.0" and "silent" in rows[names[2]]["notes"]


@pytest.mark.parametrize("failure", ["silent", "offset", "absent", "broken", "cut"])
def test_a_failure_on_the_worst_file_helps_no_mean(score, folders, write, speech, failure):
    arguments = (*PAIR, "--mix", "noisy")
    before = score(*arguments, metrics=None)[1]
    write("enhanced/a.wav", {"offset": 0 * speech[0] + 0.1, "cut": speech[0][:8000]}.get(failure, 0 * speech[0]))
    if failure == "absent":
        Path("enhanced/a.wav").unlink()
    if failure == "broken":
        Path("enhanced/a.wav").write_text("not audio")
    status, after, error = score(*arguments, "--report", "report.html", metrics=None)
    assert status == (failure not in ("silent", "offset")) and after["count"] == before["count"]
    assert all(after["mean"][column] < mean for column, mean in before["mean"].items())
    assert after["unprocessed"] == before["unprocessed"]
    assert "counts as the worst" in error and "counts as the worst" in Page("report.html").text


def test_a_silent_system_loses_every_word_and_every_opinion(score, write, speech):
    pytest.importorskip("transformers")
    pytest.importorskip("enhkit.inference.runtime")
    pytest.importorskip("speechmos")
    write("mute/a.wav", 0 * speech[0])
    Path("text").write_text("a HELLO THERE\n")
    means = score("--est", "mute", "--text", "text", metrics=None)[1]["mean"]
    assert means.pop("wer") == 100 and list(means.values()) == [1] * 4


def test_systems_are_compared_on_the_same_files(score, folders, add_metrics):
    add_metrics(
        """
        import numpy as np
        def snr(trial):
            value = 10 * np.log10(trial.reference.var() / (trial.estimate - trial.reference).var())
            if not trial.estimate.any() or value > 17:
                raise ValueError("out of range")
            return value
        unbounded, bounded = Metric(snr), Metric(snr, worst=-5)
        """,
        "unbounded",
        "bounded",
    )
    ours, theirs = score(*PAIR, "--est", "noisy", metrics="unbounded,bounded")[1]["systems"].values()
    assert ours["count"] == theirs["count"] == {"unbounded": 2, "bounded": 3}
    assert ours["mean"] == pytest.approx({"unbounded": 12.5, "bounded": 20 / 3}, abs=0.1)
    Path("enhanced/a.wav").unlink()
    _, result, error = score(*PAIR, "--est", "noisy", metrics="unbounded")
    ours, theirs = result["systems"].values()
    assert ours["mean"]["unbounded"] is None and theirs["count"]["unbounded"] == 2 and "gets no mean" in error


def test_an_absent_mixture_lifts_no_gain(score, folders):
    Path("noisy/a.wav").unlink()
    status, result, _ = score(*PAIR, "--mix", "noisy")
    assert status == 1 and result["count"] == {"si_snr": 2, "si_snri": 2}
    assert result["mean"]["si_snri"] == pytest.approx(17.5, abs=0.2)


def test_a_delay_is_removed_and_named_everywhere(score, folders, write):
    before = score(*PAIR, metrics=None)[1]
    for name in "abc":
        audio = soundfile.read(f"enhanced/{name}.wav")[0]
        write(f"enhanced/{name}.wav", np.pad(audio, (320, 0))[: None if name == "a" else len(audio)])
    _, after, error = score(*PAIR, "--csv", "scores.csv", "--report", "report.html", metrics=None)
    assert after["mean"] == pytest.approx(before["mean"], rel=0.01) and after["delay_ms"] == dict.fromkeys("abc", 20)
    assert "delay of 20 ms" in error and "delay of 20 ms" in Page("report.html").text
    assert [row["delay_ms"] for row in csv.DictReader(Path("scores.csv").read_text().splitlines())] == ["20.0"] * 3
    _, kept, error = score(*PAIR, "--no-align")
    assert kept["mean"]["si_snr"] < -10 and not kept["delay_ms"] and "delay" not in error


def test_late_sources_are_found_in_their_order(score, write, speech, add_noise):
    for source in (1, 2):
        write(f"set/s{source}/x.wav", speech[source])
        write(f"out/x_s{3 - source}.wav", np.pad(add_noise(speech[source], 10), (4000, 0)))
    _, result, _ = score("--ref", "set", "--est", "out")
    assert si_snrs(result) == {"x": 10} and result["delay_ms"] == {"x": 250}
    assert "lasts 1.75 s" in score("--ref", "set", "--est", "out", "--no-align")[2]


@pytest.mark.parametrize("clean, noisy", [("clean", "noisy"), ("Clean", "Noisy"), ("S1", "Mix")])
def test_of_a_processed_corpus_only_the_mixtures_are_estimates(score, write, speech, add_noise, clean, noisy):
    for root, snr in {"T": 0, "U": 12}.items():
        write(f"{root}/{noisy}/a.wav", add_noise(speech[0], snr))
        for folder, audio in {clean: speech[0], "noise1": speech[1], "far_end": speech[2]}.items():
            write(f"{root}/{folder}/a.wav", audio)
    for known in (["--ref", "T"], ["--ref", f"T/{clean}"], ["--ref", f"T/{clean}", "--mix", "T"]):
        status, result, error = score(*known, "--est", "U")
        assert (status, si_snrs(result)) == (0, {"a": 12}) and f"U/{noisy} is scored" in error
    assert result["mean"]["si_snri"] == pytest.approx(12, abs=0.2)
    write("U/enhanced/a.wav", speech[0])
    status, _, error = score("--ref", "T", "--est", "U")
    assert status == 2 and f"--est U/{noisy} or --est U/enhanced" in error


def test_processed_references_of_two_talkers_are_not_estimates(score, write, speech, add_noise):
    write("T/mix/a.wav", speech[0] + speech[1])
    for source in (1, 2):
        write(f"T/s{source}/a.wav", speech[source - 1])
        write(f"separated/s{source}/a_s1.wav", speech[source - 1])
        write(f"separated/mix/a_s{source}.wav", add_noise(speech[source - 1], 7))
        write(f"other/s{source}/a.wav", add_noise(speech[source - 1], 9))
    assert si_snrs(score("--ref", "T", "--est", "separated")[1]) == {"a": 7}
    write("other/mix/a.wav", speech[0] + speech[1])
    assert si_snrs(score("--ref", "T", "--est", "other")[1]) == {"a": 9}
    write("other/mix/a.wav", speech[0] + 0.8 * speech[1])
    status, _, error = score("--ref", "T", "--est", "other")
    assert status == 2 and "estimates or processed references" in error


def test_noisy_may_be_one_kind_of_recording_among_others(score, write, speech, add_noise):
    for name in ("noisy/a", "quiet/a"):
        write(f"clean/{name}.wav", speech[0])
        write(f"enhanced/{name}.wav", add_noise(speech[0], 10))
    assert si_snrs(score(*PAIR)[1]) == {"noisy/a": 10, "quiet/a": 10}
