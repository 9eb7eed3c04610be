"""Messages and the progress bar."""

import io
import sys

from enhkit.console import ProgressBar, say


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_log_gets_the_messages_and_no_bar(capsys):
    with ProgressBar(2, "Decoding") as bar:
        bar.advance()
        say("one\x1b[2J line")
        assert not bar.shown
    assert capsys.readouterr() == ("", "one\\x1b[2J line\n")


def test_a_terminal_gets_a_bar_and_text_stays_text(monkeypatch):
    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with ProgressBar(4) as bar:
        bar.update(1, "[/red] step 1")
        bar.advance()
        say("[bold]a.wav :smile:")
        assert bar.shown
    for text in ("50%", "[/red] step 1", "[bold]a.wav :smile:"):
        assert text in terminal.getvalue()
