"""Split people's names into words, and recognise the ids that are made from a name."""

import re

_WORD = re.compile(r"[^\W\d_]+(?:['’\u0300-\u036f][^\W\d_]*)*")
_ID_WITH_NAME = re.compile(r"([^\W\d_]{2,})[._-]([^\W\d_]{2,})(?:[._-]?\d+)?")


def _split_list(text: str) -> frozenset[str]:
    return frozenset(text.split())


TITLES = _split_list("mr mrs ms miss mx dr prof sir")
# Words that fill a name's field or follow its label, and are no part of a name.
_NON_NAMES = TITLES | _split_list(
    "account acct admin agent and anonymous api app assistant auth basic bot business client cus"
    " cust customer date default demo dev economy email first full guest id jr last live"
    " member name new none not null of please premium prod required same service sorry sr"
    " support system test the unknown user usr very your yes zip"
    " different incorrect misspelled misspelt missing spelled spelt wrong"
)
# Names that are also common words. In lower case, one is redacted only beside another name.
COMMON_WORDS = _split_list(
    "al an art bill black brown can case chase da day de del der di do go gold grant gray green he"
    " hope in king la le long love ma man mark may me my no on page park pay price rose short"
    " silver so son to van von wait ward way white will wood you young"
)


def find_name_words(name: str) -> list[re.Match[str]]:
    """Return the words of `name`, without titles and initials."""
    return [
        match
        for match in _WORD.finditer(name)
        if match[0].lower() not in _NON_NAMES and (len(match[0]) > 1 or is_unspaced(match[0]))
    ]


def parse_id_names(user_id: str) -> tuple[str, ...]:
    """Return the names in an id such as `mia_li_3668`, or none for one such as `cust_ab_12`."""
    match = _ID_WITH_NAME.fullmatch(user_id)
    if not match or user_id.isupper() or _NON_NAMES.intersection(map(str.lower, match.groups())):
        return ()
    return match.groups()


def is_unspaced(character: str) -> bool:
    """Return whether `character` is in a script without word boundaries: Thai or CJK."""
    return "\u0e00" <= character <= "\u0e7f" or "\u2e80" <= character <= "\ud7af"
