"""English as it is written to English as it is read aloud: numbers, money, signs and abbreviations become words."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

_MONTHS = ["January", "February", "March", "April", "May", "June", "July", "August", "September", "October"]
_MONTHS += ["November", "December"]
_MONTH = rf"\b({'|'.join(_MONTHS)})"
#: These stand before a name, so their full stop never ends a sentence.
_TITLES = {
    "mr": "mister",
    "mrs": "missus",
    "ms": "miz",
    "dr": "doctor",
    "prof": "professor",
    "st": "saint",
    "mt": "mount",
    "capt": "captain",
    "col": "colonel",
    "gen": "general",
    "lt": "lieutenant",
    "sgt": "sergeant",
    "rev": "reverend",
    "gov": "governor",
    "sen": "senator",
}
_LINKS = {"e.g.": "for example", "i.e.": "that is", "vs.": "versus", "vs": "versus", "cf.": "compare"}
_ABBREVIATIONS = {
    "etc": "et cetera",
    "approx": "approximately",
    "jr": "junior",
    "sr": "senior",
    "st": "street",
    "dr": "drive",
    "ave": "avenue",
    "rd": "road",
    "co": "company",
    "inc": "incorporated",
    "ltd": "limited",
    "dept": "department",
}
_BEFORE_NUMBERS = {"no": "number", "vol": "volume", "fig": "figure", "p": "page", "pp": "pages", "sept": "September"}
_BEFORE_NUMBERS |= {month[:3].lower(): month for month in _MONTHS if month != "May"}
_CURRENCIES = {"$": ("dollar", "cent", "cents"), "€": ("euro", "cent", "cents"), "£": ("pound", "penny", "pence")}
_UNITS = {
    "km/h": "kilometers per hour",
    "mph": "miles per hour",
    "km": "kilometers",
    "cm": "centimeters",
    "mm": "millimeters",
    "kg": "kilograms",
    "mg": "milligrams",
    "ml": "milliliters",
    "lb": "pounds",
    "lbs": "pounds",
    "oz": "ounces",
    "ft": "feet",
    "ms": "milliseconds",
    "min": "minutes",
    "dB": "decibels",
    "Hz": "hertz",
    "kHz": "kilohertz",
    "MB": "megabytes",
    "GB": "gigabytes",
    "°C": "degrees Celsius",
    "°F": "degrees Fahrenheit",
    "°": "degrees",
}
_SIGNS = {"&": "and", "%": "percent", "+": "plus", "=": "equals", "@": "at", "×": "times", "°": "degrees"}
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)*"
_SCALES = {"k": "thousand", "m": "million", "bn": "billion"}
#: A number with more digits is read digit by digit.
_LONGEST_NUMBER = 15


@cache
def _engine() -> Any:
    import inflect

    return inflect.engine()


def _digits(digits: str) -> str:
    return " ".join(_engine().number_to_words(digit) for digit in digits)


def _number(text: str) -> str:
    whole, *decimals = text.replace(",", "").split(".")
    is_code = whole.startswith("0") or len(whole) > _LONGEST_NUMBER
    words = _digits(whole) if is_code else _engine().number_to_words(whole, andword="").replace(",", "")
    return " point ".join([words, *map(_digits, decimals)])


def _two_digits(digits: str, for_zero: str) -> str:
    """The end of a year or of a time of day."""
    if digits == "00":
        return for_zero
    if digits[0] == "0":
        return f"oh {_number(digits[1])}"
    return _number(digits)


def _year(digits: str) -> str:
    if digits[1:3] == "00":  # 2005 is "two thousand five".
        return _number(digits)
    return f"{_number(digits[:2])} {_two_digits(digits[2:], 'hundred')}"


def _decade(digits: str) -> str:
    """The 1980s, or the 80s."""
    return _engine().plural_noun(_year(digits) if len(digits) > 2 else _number(digits))


def _date(year: str, month: str, day: str) -> str:
    """The year stays in digits, for a later rule."""
    return f"{_MONTHS[int(month) - 1]} {_ordinal(day)}, {year}"


def _phone_number(start: str, end: str) -> str:
    groups = [*start.split("-"), end]
    return ", ".join(map(_digits, groups))


def _ordinal(digits: str) -> str:
    return _engine().ordinal(_number(digits.lstrip("0") or "0"))


def _fraction(above: str, below: str) -> str:
    name = {"2": "half", "4": "quarter"}.get(below) or _ordinal(below)
    return f"{_number(above)} {_engine().plural_noun(name, above)}"


def _money(sign: str, amount: str, scale: str | None) -> str:
    unit, cent, cents = _CURRENCIES[sign]
    whole, _, decimals = amount.partition(".")
    if scale or len(decimals) not in (0, 2):
        scale_word = _SCALES.get(scale.lower(), scale) if scale else ""
        return f"{_number(amount)} {scale_word} {unit}s"
    num_cents = decimals.lstrip("0")
    words = []
    if whole != "0" or not num_cents:
        words += [_number(whole), unit if whole == "1" else f"{unit}s"]
    if num_cents:
        words += [_number(num_cents), cent if num_cents == "1" else cents]
    return " ".join(words)


def _measure(amount: str, unit: str) -> str:
    name, _, rest = _UNITS[unit].partition(" ")
    if amount == "1":
        name = "foot" if name == "feet" else name.removesuffix("s")
    return f"{_number(amount)} {name} {rest}"


def _time(hour: str, minutes: str | None, half: str | None) -> str:
    ending = f"{half.upper()}. M." if half else ""
    spoken = _two_digits(minutes or "00", "" if half else "o'clock")
    return f"{_number(hour.lstrip('0') or '0')} {spoken} {_letters(ending)}"


def _letters(initials: str) -> str:
    """The letter A is written so that it is not read as the article."""
    return " ".join("ae" if letter in "aA" else letter for letter in initials if letter.isalpha())


def _any_of(names: dict[str, Any]) -> str:
    """A regular expression's group that matches any of the names, the longest first."""
    return f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})"


#: A full stop that also ends the sentence is left in place.
_STOP = r"(?:\.(?!\s*$|\s+(?-i:[A-Z])))?"
#: Patterns, each with a function from its groups to words. They are applied in this order.
_RULES: list[tuple[str, Callable[..., str]]] = [
    # e.g.
    (rf"(?i)\b{_any_of(_LINKS)}(?!\w)", lambda link: _LINKS[link.lower()]),
    # Elm St. and
    (r"(?:(?<=[a-z]{2} )|(?<=\d[a-z]{2} ))(?<!\bto )(?<!\bof )(St)\.(?= [a-z]|,)", lambda _: "street"),
    # Dr. Lee; mr. lee
    (rf"(?=[A-Z])(?i:\b{_any_of(_TITLES)})\b\.?(?= +[A-Z])", lambda title: _TITLES[title.lower()]),
    (r"(?i)\b(mrs?)\b\.?|\b(dr|prof)\b\.?(?= +[a-z])", lambda first, second: _TITLES[(first or second).lower()]),
    # No. 5; Sept. 3
    (rf"\b(?!no)(?i:{_any_of(_BEFORE_NUMBERS)})\.(?= ?\d)", lambda short: _BEFORE_NUMBERS[short.lower()]),
    # etc.
    (rf"(?i)(?<![\w'-]){_any_of(_ABBREVIATIONS)}(?![\w'-]){_STOP}", lambda short: _ABBREVIATIONS[short.lower()]),
    # 2:05 pm; 14:05
    (rf"(?i)\b(\d\d?)(?:[:.](\d\d))? ?([ap])\.?m\b{_STOP}", _time),
    (r"(?<![\d:])([01]?\d|2[0-4]):([0-5]\d)(?![\d]|:\d)()", _time),
    # U.K.; J. Smith; example.com
    (rf"\b((?:[A-Za-z]\.)+[A-Za-z])\b{_STOP}", _letters),
    (r"(?<![\w'])([A-HJ-Z])\.(?= [A-Z])", _letters),
    (r"(?<=[A-Za-z0-9])\.(?=(?:com|org|net|edu|gov|io)\b)", lambda: "dot"),
    # 1999-05-02; May 2; 555-123-4567
    (r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)\b", _date),
    (rf"{_MONTH} ([0-3]?\d)\b(?![.,:]\d)", lambda month, day: f"{month} {_ordinal(day)}"),
    (r"\b((?:\d{3}-)?\d{3})-(\d{4})\b", _phone_number),
    # -5; 5-10; #5; .5
    (r"(?<![\w.])[-−](?=[$€£]?\.?\d)", lambda: "minus"),
    (r"(?<=\d)[-–](?=[$€£]?\d)", lambda: "to"),
    (r"#(?=\d)", lambda: "number"),
    (r"(?<![\w.])\.(\d+)", lambda digits: f"point {_digits(digits)}"),
    # $3.50 and $3m; 3 €; 3 km; 3/4; 3rd
    (rf"(?i)([$€£]) ?({_NUMBER})(?: ?(thousand|[mb]illion|trillion|k|m|bn)\b)?", _money),
    (rf"(?<!\d)({_NUMBER}) ?([€£])", lambda amount, sign: _money(sign, amount, None)),
    (rf"(?<!\d)({_NUMBER}) ?{_any_of(_UNITS)}(?![A-Za-z])", _measure),
    (r"(?<![\d/])([1-9])[/⁄]([2-9]|10)(?![\d/])", _fraction),
    (rf"(?i)(?<!\d)({_NUMBER})(?:st|nd|rd|th)\b", _ordinal),
    # 1980s; 1984; any other number; &
    (r"\b(1[1-9]\d0|20\d0|[1-9]0)'?s\b", _decade),
    (r"(?<![\d.,])(1[1-9]\d\d|20\d\d)(?![\d%]|[.,]\d)", _year),
    (rf"({_NUMBER})", _number),
    (_any_of(_SIGNS), _SIGNS.__getitem__),
]


def spell_out(text: str) -> str:
    """Write English text out as a reader would say it.

    Args:
        text: Text that may hold numbers, money, times, dates, units, signs and abbreviations.

    Returns:
        The text with those as words, in American English, and with single spaces.

    Examples:
        >>> spell_out("Dr. Lee paid $3.50 on May 2, 1999.")
        'doctor Lee paid three dollars fifty cents on May second, nineteen ninety-nine.'
    """
    for pattern, say in _RULES:
        text = re.sub(pattern, lambda match, say=say: f" {say(*match.groups())} ", text)  # type: ignore[misc]
        text = " ".join(text.split())
    return re.sub(r" (?=[.,;:!?]|'s\b)", "", text)
