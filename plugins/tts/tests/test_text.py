import random
import string
from difflib import SequenceMatcher

import pytest

from enhkit_tts.lexicon import PHONES, Lexicon, english
from enhkit_tts.spelling import spell_out
from enhkit_tts.text import MAX_CHARACTERS, Alphabet


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("0 7 42 105", "zero seven forty-two one hundred five"),
        ("1,234,567", "one million two hundred thirty-four thousand five hundred sixty-seven"),
        ("3.14 and .5 and -2", "three point one four and point five and minus two"),
        (
            "in 1905, 1900, 2007 and 2024.",
            "in nineteen oh five, nineteen hundred, two thousand seven and twenty twenty-four.",
        ),
        ("the 1980s, the '90s", "the nineteen eighties, the ' nineties"),
        ("1st 22nd 103rd", "first twenty-second one hundred third"),
        ("$1 $2.50 £0.01 5€", "one dollar two dollars fifty cents one penny five euros"),
        ("$1.5 million", "one point five million dollars"),
        ("50% of R&D", "fifty percent of R and D"),
        ("at 9:05, 12:00 or 7 pm", "at nine oh five, twelve o'clock or seven P M"),
        ("1/2 or 3/4", "one half or three quarters"),
        ("1 km at -5°C", "one kilometer at minus five degrees Celsius"),
        ("pages 10-20", "pages ten to twenty"),
        ("2024-03-05", "March fifth, twenty twenty-four"),
        ("Jan. 3", "January third"),
        ("agent 007", "agent zero zero seven"),
        ("Mr. and Mrs. Smith saw Dr. Jones.", "mister and missus Smith saw doctor Jones."),
        ("St. Paul is on Baker St. near here", "saint Paul is on Baker street near here"),
        ("Figs, e.g. these, etc. Then No. 7, no.", "Figs, for example these, et cetera. Then number seven, no."),
        ("J. K. Rowling of the U.K. wrote", "J K Rowling of the U K wrote"),
        ("He said no. 5 people left.", "He said no. five people left."),
    ],
)
def test_spelling_out(written, spoken):
    assert spell_out(written) == spoken


def test_no_digit_survives_and_any_text_can_be_read():
    rng, alphabet = random.Random(0), Alphabet(phones=True)
    pieces = [*"0123456789" * 3, *".,:-/$£%' \n½²٣é中\0", "st", "am", "km", "May ", "s", "a"]
    for _ in range(400):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 12)))
        for reading in alphabet.sentences(text):
            assert not set(reading.text) & set(string.digits), text
            assert set(reading.symbols) <= set(alphabet.symbols)


def test_a_huge_number_is_read_digit_by_digit():
    assert spell_out("9" * 5000).split() == ["nine"] * 5000


@pytest.mark.parametrize("phones", [False, True])
def test_accents_and_typography_read_like_plain_text(phones):
    read = Alphabet(phones=phones).read
    fancy = read("\ufeff“Naïve”\xa0Zoe\u0308 isn’t in the Straße — it’s ﬁ\xadne…")
    assert fancy.symbols == read("Naive Zoe isn't in the Strasse, it's fine.").symbols
    assert not fancy.unknown


def test_unknown_characters_are_reported():
    reading = Alphabet().read("a 中 b 🙂")
    assert "".join(reading.symbols) == " a b."
    assert reading.unknown == {"中", "🙂"}


def test_another_language_keeps_its_letters_and_reports_digits():
    reading = Alphabet(english=False, symbols=list("fürs")).read("Für 3")
    assert ("".join(reading.symbols), reading.unknown) == (" für.", {"3"})


def test_sentences_end_at_stops_but_not_in_abbreviations_or_numbers():
    texts = [reading.text for reading in Alphabet().sentences('Dr. Lee paid 3.5. "Why?" Because!')]
    assert texts == ["doctor Lee paid three point five.", '"Why?', "Because!"]


@pytest.mark.parametrize("text", ["word " * 300, "one more clause, " * 100, "x" * 1000])
def test_long_sentences_are_cut_and_lose_nothing(text):
    texts = [reading.text for reading in Alphabet().sentences(text)]
    assert max(map(len, texts)) <= MAX_CHARACTERS
    assert "".join(texts).replace(" ", "") == text.replace(" ", "")


def test_the_lexicon_uses_only_its_phones():
    sounds = {sound for entry in english().entries.values() for sound in entry.replace("|", " ").split()}
    assert {sound if sound in PHONES else sound[:-1] for sound in sounds} == set(PHONES)


def test_initials_are_spelt_unless_everything_is_in_capitals():
    read = Alphabet(phones=True).read
    assert read("a GPU").symbols[3:-1] == ["JH", "IY", "P", "IY", "Y", "UW"]
    assert read("THE ZORP IS HERE").symbols == read("the zorp is here").symbols


def test_words_taken_out_of_the_lexicon_are_guessed_nearly_right():
    entries = dict(english().entries)
    words = random.Random(0).sample([word for word in entries if len(word) > 4], 60)
    rest = Lexicon({word: entries[word] for word in sorted(entries.keys() - set(words))})
    agreement = [SequenceMatcher(None, rest.pronounce(word), english().pronounce(word)).ratio() for word in words]
    assert sum(agreement) / len(words) > 0.85
