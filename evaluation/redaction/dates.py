"""Parse a birth date, and list the other formats in which it may be written."""

import re
from contextlib import suppress
from datetime import date

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTH_NUMBERS = {month[:3]: number for number, month in enumerate(MONTHS, start=1)}
_MONTH = rf"(?:{'|'.join(_MONTH_NUMBERS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE_PATTERN = (
    r"(?i:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|{_MONTH} (?:the )?{_DAY},? \d{{4}}|{_DAY}[ -](?:of )?{_MONTH},?[ -]\d{{4}})"
)
_ORDINAL_SUFFIXES = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


def parse_dates(text: str) -> list[date]:
    """Return each valid reading of the date in `text`: month first, then day first."""
    if match := re.match(r"(\d{4})[-/.]?(\d\d?)[-/.]?(\d\d?)(?!\d)", text):
        candidates = [match.groups()]
    elif match := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})", text):
        candidates = [match.group(3, 1, 2), match.group(3, 2, 1)]
    else:
        numbers = re.findall(r"\d{1,4}", text)
        words = re.findall(r"[a-z]{3,}", text.lower())
        months = [str(_MONTH_NUMBERS[word[:3]]) for word in words if word[:3] in _MONTH_NUMBERS]
        candidates = [(numbers[1], months[0], numbers[0])] if months and len(numbers) == 2 else []
    dates = []
    for parts in candidates:
        with suppress(ValueError):
            dates.append(date(*map(int, parts)))
    return dates


def list_date_formats(value: date) -> set[str]:
    """Return the common lower-case spellings of `value` that include its year."""
    year, month, day = value.year, value.month, value.day
    formats = {f"{year}{month:02}{day:02}"}
    for month_text, day_text in {(f"{month:02}", f"{day:02}"), (str(month), str(day))}:
        for separator in "-/.":
            formats.add(separator.join([str(year), month_text, day_text]))
            for year_text in (str(year), f"{year % 100:02}"):
                formats.add(separator.join([month_text, day_text, year_text]))
                formats.add(separator.join([day_text, month_text, year_text]))
    name = MONTHS[month - 1]
    for month_text in {name, name[:3], f"{name[:3]}.", name[:4], f"{name[:4]}."}:
        for day_text in {str(day), f"{day:02}", f"{day}{_ORDINAL_SUFFIXES.get(day, 'th')}"}:
            formats |= {
                f"{month_text} {day_text}, {year}",
                f"{month_text} {day_text} {year}",
                f"{day_text} {month_text} {year}",
                f"{day_text} {month_text}, {year}",
                f"{day_text}-{month_text}-{year}",
                f"{day_text}{month_text}{year}",
                f"{day_text} of {month_text} {year}",
                f"{day_text} of {month_text}, {year}",
            }
    return formats
