"""Parse the thresholds that users type. A value with a percent sign is always a percentage."""

from math import isfinite

from evaluation.errors import InputError


def parse_percentage(text: str, *, allow_bare_one: bool = False) -> float:
    """Return the fraction for a form field in percent: 0.9 for "90" or "90%".

    A number above 0 and at most 1 may be meant as a fraction, so it needs a percent sign.
    `allow_bare_one` reads "1" as 1%, for a field where 100% would be meaningless.
    """
    number, has_sign = _parse_number(text)
    if not 0 <= number <= 100:
        raise InputError(f"{text} is not a percentage from 0 to 100.")
    if not has_sign and 0 < number <= 1 and not (number == 1 and allow_bare_one):
        raise InputError(
            f"{text} is ambiguous: this field is in percent. Type {number * 100:g}% or {number:g}%."
        )
    return round(number / 100, 12)


def parse_fraction(text: str) -> float:
    """Return the fraction for a command option: 0.9 for "0.9" or "90%"."""
    number, has_sign = _parse_number(text)
    fraction = round(number / 100, 12) if has_sign else number
    if not 0 < fraction <= 1:
        raise InputError(f"{text} is not above 0 and at most 1 (100%). For 90%, give 0.9 or 90%.")
    return fraction


def _parse_number(text: str) -> tuple[float, bool]:
    """Return the number in `text`, and whether a percent sign follows it."""
    digits = text.strip().removesuffix("%")
    try:
        if isfinite(number := float(digits)):
            return number, digits != text.strip()
    except ValueError:
        pass
    raise InputError(f"{text} is not a number such as 92.5%.")
