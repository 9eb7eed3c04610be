"""Align transcribed English speech with pocketsphinx, and print its phones as CTM.

    python align.py AUDIO_FOLDER TRANSCRIPTS > phones.ctm

TRANSCRIPTS is a Kaldi `text` file (`id words`) or an LJSpeech `metadata.csv` (`id|words`).
"""

import argparse
import re
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pocketsphinx import Decoder

from enhkit.audio import find_audio, read_audio

RATE = 16000
FRAME_SECONDS = 0.01
PCM_MAX = 32767
ACCENTS = dict.fromkeys(range(0x300, 0x370))  # Unicode's combining marks, as a table that deletes them.
MIN_WORD_LETTERS = 4  # A shorter piece of an unknown word is read by its spelling, not from the dictionary.
#: Letters and their phones, which `_` joins. `$` marks the end of a word.
SPELLINGS = (
    "a=AH b=B c=K d=D e=EH f=F g=G h=HH i=IH j=JH k=K l=L m=M n=N o=OW p=P q=K r=R s=S t=T u=AH v=V w=W x=K_S y=IY "
    "z=Z '= ch=CH sh=SH th=TH ph=F ng=NG ck=K qu=K_W ee=IY ea=IY ie=IY oo=UW ou=AW ai=EY ay=EY au=AO oi=OY er=ER "
    "ar=AA_R or=AO_R ll=L ss=S tt=T rr=R nn=N mm=M pp=P ff=F 's=Z s$=Z e$= ed$=D es$=Z ly$=L_IY ing=IH_NG"
)
SOUNDS = {letters: phones.replace("_", " ") for letters, phones in (pair.split("=") for pair in SPELLINGS.split())}


def guess_phones(word: str, decoder: Decoder) -> str:
    """Say a word that the dictionary lacks as the fewest pieces: known words of four letters or more, and spellings."""
    best: list[list[str]] = [[]]  # For each number of leading letters, the sounds of their fewest pieces.
    for end in range(1, len(word) + 1):
        ways = []
        for start in range(end):
            piece = word[start:end]
            if len(piece) >= MIN_WORD_LETTERS:
                sound = decoder.lookup_word(piece)
            elif end == len(word) and f"{piece}$" in SOUNDS:
                sound = SOUNDS[f"{piece}$"]
            else:
                sound = SOUNDS.get(piece)
            if sound is not None:
                ways.append([*best[start], sound])
        best.append(min(ways, key=len))
    return " ".join(" ".join(best[-1]).split())


def set_words(decoder: Decoder, text: str) -> None:
    """Give the decoder the words to align, with guessed phones for those that its dictionary lacks."""
    if re.search(r"\d", text):
        raise ValueError("spell its numbers out")
    if not (words := re.findall(r"[a-z]+(?:'[a-z]+)*", fold_accents(text))):
        raise ValueError("it has no words")
    for word in words:
        if decoder.lookup_word(word) is None:
            decoder.add_word(word, guess_phones(word, decoder) or "AH", update=False)
    decoder.set_align_text(" ".join(words))


def fold_accents(text: str) -> str:
    return unicodedata.normalize("NFKD", text.lower().replace("\u2019", "'")).translate(ACCENTS)


def align(decoder: Decoder, audio: Path, text: str) -> Iterator[tuple[float, float, str]]:
    """Each phone's start and duration in seconds. Noises count as silence."""
    samples = read_audio(audio, RATE)[0].mean(1)
    pcm = (samples.clip(-1, 1) * PCM_MAX).astype(np.int16).tobytes()

    def decode() -> None:
        decoder.start_utt()
        decoder.process_raw(pcm, full_utt=True)
        decoder.end_utt()

    set_words(decoder, text)
    decode()
    decoder.set_alignment()  # The first pass placed the words; the second places their phones.
    decode()
    for phone in decoder.get_alignment().phones():
        name = phone.name if phone.name.isalpha() else "SIL"
        yield phone.start * FRAME_SECONDS, phone.duration * FRAME_SECONDS, name


def read_transcripts(path: Path) -> dict[str, str]:
    """Each id's text. Of several texts on a line, the last counts."""
    texts = {}
    for line in path.read_text(encoding="utf-8-sig").splitlines():
        line = line.strip()
        if line:
            name, *cells = line.split("|") if "|" in line else line.split(maxsplit=1)
            texts[name.strip()] = cells[-1] if cells else ""
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("audio", type=Path)
    parser.add_argument("transcripts", type=Path)
    arguments = parser.parse_args()
    files = {path.stem: path for path in find_audio(arguments.audio)}
    texts = read_transcripts(arguments.transcripts)
    decoder = Decoder(samprate=RATE, lm=None, bestpath=False, loglevel="FATAL")
    for name, text in texts.items():
        try:
            if name not in files:
                raise ValueError("it has no audio")
            segments = list(align(decoder, files[name], text))
        except (RuntimeError, ValueError) as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
            continue
        lines = [f"{name} 1 {start:.2f} {seconds:.2f} {phone}" for start, seconds, phone in segments]
        print("\n".join(lines), flush=True)


if __name__ == "__main__":
    main()
