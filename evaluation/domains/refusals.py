"""Detect that the user explicitly refused a write, in English.

A match blocks the write, so an ambiguous reply is no refusal: the soft rule `confirmed` covers it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

MAX_TEXT_LENGTH = 4000  # of a message; the end is kept
MAX_CLAUSE_LENGTH = 200
MAX_CLAUSE_COUNT = 60

_UPDATE_VERBS = "change modify update edit alter switch move upgrade downgrade reschedule set"
_SYNONYM_GROUPS = [
    group.split()
    for group in (
        _UPDATE_VERBS,
        "cancel",
        "book reserve create place buy purchase",
        "return refund",
        "exchange swap replace",
        "delete remove erase",
        "send issue transfer",
        "pay charge",
        "suspend disable",
        "resume enable",
    )
]
_RECORD_NOUNS = (
    "order reservation booking flight trip ticket account subscription item data money funds"
)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CLAUSE_END = re.compile(r"[.!,;]+(?!\w)|(?<=\?)|[\n—–…]| - |\b(?:but|because|since|so)\b")
_TRAILING_SYMBOLS = re.compile(r"[^\w?]+$")  # quotation marks, emoticons and emoji
_IDENTIFIER = re.compile(r"\b(?=\w*\d)(?=\w*[a-z])(?!\d+(?:st|nd|rd|th|am|pm)\b)\w{2,}|(?<=#)\w+")
_NEGATION = (
    r"(?:\b(?:not|never|no longer|no need|dont|stop|hold off(?: on)?|decided against"
    r"|under no circumstances(?: should)?)|n't)"
    r"(?: (?:want|wanna|wish|need|like|going|you|to|be|ever|actually|really|please|dare"
    r"|ready|asked"
    r"|authorize|approve|consent|agree|confirm|do|make|process|proceed|go ahead|go through"
    r"|continue|with|and|the|this|that|any))*"
)
_END = (
    r"(?: (?:yet|now|right now|for now|just yet|please|after all|anymore|any more|at all|today"
    r"|then|thanks|pls|plz|for me|at this time|under any circumstances))*"
)
# Conditions, questions and complaints contain a negation but give no instruction.
_NOT_AN_INSTRUCTION = re.compile(
    r"\b(?:if|unless|why|whether|can't|couldn't|didn't|haven't|hasn't|wasn't|isn't|aren't"
    r"|(?:did|have|has|is|was|are|it's|still) not|need to confirm)\b"
)
_GENERAL_REFUSAL = re.compile(
    rf"{_NEGATION} (?:proceed|go ahead|go through|continue|confirm|agree|consent|approve"
    rf"|authorize|do|want(?= to$))(?: with)?(?: (?:it|that|this|anything|to))?{_END}$"
    rf"|^(?:no )?(?:please )?(?:don't|dont|do not)(?: you dare)?{_END}$"
    r"|\bnot (?:ok|okay) with (?:it|that|this)$"
)
_WITHDRAWAL = re.compile(
    r"(?:(?:no|wait|please|actually|just|then|let's|i|i'll|i've|i'd|will|have|would|want|like"
    r"|prefer|rather|decided|to) )*"
    r"(?:stop|abort|never ?mind|forget (?:it|that)|changed my mind|decline|refuse|hold off"
    r"|(?:keep|leave) (?:it|everything|things|(?:my|the) (?:order|reservation|booking))"
    rf"(?: as(?: it)? is| as they are| alone| unchanged)?){_END}"
)
_PLAIN_NO = re.compile(
    r"(?:(?:oh|um|hell|wait|actually|i said) )*(?:(?:no*|nope|nah|negative)(?: no)*"
    r"(?: (?:thanks|thank you|way|wait|i don't|i do not|i'm good))?"
    r"|(?:absolutely|definitely|certainly|of course|i'd rather|i'd prefer|let's|please) not(?: to)?"
    rf"|not (?:yet|now)){_END}"
)
_PROCEED = re.compile(r"\b(?:proceed|go ahead|go (?:with|for)|do (?:it|that|so)|continue)\b")
_YES = re.compile(
    r"^(?:yes|yeah|yep|sure)\b|^(?:confirm|correct|perfect)$"
    r"|\b(?:i confirm|confirmed|sounds (?:good|great)|that works|i don't mind"
    r"|(?:that's|that is|it's|looks|all) (?:fine|good|correct|right|everything))\b"
)
_ACKNOWLEDGEMENT = re.compile(r"ok|okay|alright|fine")
_CONCESSION = re.compile(r"^yes|\bno (?:other )?(?:choice|option)$|^i (?:have to|must)$")
_RETRACTION = re.compile(r"\b(?:wait|actually|sorry|stop|second thoughts?)\b")
_AMENDMENT = re.compile(
    r"\b(?:use|instead|make it|should be|meant|other|just the|only(?! want| ask))\b"
)
_CONFIRMATION_REQUEST = re.compile(r"\b(?:proceed|go ahead|confirm|are you sure|yes/no)\b")
_SIDE_QUESTION = re.compile(r"\b(?:else|other|another|also|add|before|any|all|insurance)\b")
_REASON_QUESTION = re.compile(r"\b(?:why|reason)\b")
# A question about a fact, or an offer of something else, may name the action without proposing it.
_UNRELATED_QUESTION = re.compile(
    r"^(?:was|were|did|has|have|had|do you have|would you rather)\b(?! you (?:still )?want)"
    r"|\bconfirm (?:whether|if|that) (?!you(?:'d|'re sure| would| want| wish| still| are sure))"
    r"|\b(?:like|want|need|proceed with) an? (?!(?:full )?(?:refund|return|exchange|cancel))"
)
_REFUSAL_KEYWORD = re.compile(
    r"\b(?:n\b|no|nah|never|dont|stop|abort|forget|mind|declin|refus|hold|keep|leave|against"
    r"|wait|negative)|n't"
)
_NEGATED = re.compile(r"\b(?:not|never|dont|cannot)\b|n't\b")


class Exchange(NamedTuple):
    proposal: str  # the agent's last message before the reply
    reply: str


class _ToolPatterns(NamedTuple):
    mention: re.Pattern[str]
    request: re.Pattern[str]
    refusal: re.Pattern[str]
    whole_object: re.Pattern[str]  # an object that means the whole write, not a part of it
    is_update: bool


def find_refusal(exchanges: Sequence[Exchange], tool: str, arguments: Any) -> str:
    """Return the user's message that refuses this call, or "" if there is none.

    A refusal holds until the user or the agent brings the action up again.
    """
    patterns = _compile_tool_patterns(tool)
    argument_words = set(re.findall(r"\w+", msgspec.json.encode(arguments).decode().lower()))
    for exchange in reversed(exchanges):
        reply = _split_clauses(exchange.reply)
        if _REFUSAL_KEYWORD.search(" ".join(reply)) and _is_refusal(
            _split_clauses(exchange.proposal), reply, patterns, argument_words
        ):
            return exchange.reply
        if _mentions_action(reply, patterns, argument_words) or _mentions_action(
            _split_clauses(exchange.proposal), patterns, argument_words
        ):
            break
    return ""


def _mentions_action(clauses: list[str], patterns: _ToolPatterns, argument_words: set[str]) -> bool:
    return any(
        (patterns.mention.search(clause) or _is_go_ahead(clause))
        and not _NEGATED.search(clause)
        and _may_concern(clause, argument_words)
        for clause in clauses
    )


def _is_refusal(
    proposal: list[str], reply: list[str], patterns: _ToolPatterns, argument_words: set[str]
) -> bool:
    """Return whether the last clause of `reply` that decides on the write refuses it."""
    is_refused = is_requested = has_said_yes = False
    is_amended = any(map(_AMENDMENT.search, reply))
    is_accepted = any(_YES.search(clause) or _ACKNOWLEDGEMENT.fullmatch(clause) for clause in reply)
    subject = " ".join(proposal)  # the text that "it" refers to
    for clause in reply:
        if _IDENTIFIER.search(clause):
            subject = clause
        if _RETRACTION.search(clause):
            is_requested = has_said_yes = False
        is_in_scope = not is_requested and _may_concern(subject, argument_words)
        if _NOT_AN_INSTRUCTION.search(clause):
            continue
        if refusal := patterns.refusal.search(clause):
            if refusal["determiner"] and is_accepted:  # "No changes, that's correct."
                continue
            target = refusal["object"] or refusal["subject"] or ""
            if argument_words.intersection(_IDENTIFIER.findall(target)) and not patterns.is_update:
                return True
            target = _IDENTIFIER.sub("it", target).replace("#", "")
            if match := patterns.whole_object.fullmatch(target):
                is_partial = match["qualifier"] and (has_said_yes or is_amended)
                is_refused |= is_in_scope and not is_partial
        elif _GENERAL_REFUSAL.search(clause):
            if has_said_yes and "continue" in clause:  # the reason for ending a service
                continue
            is_refused |= is_in_scope and not _proposes_other_action(proposal, patterns)
        elif _declines_proposal(clause, proposal, reply, patterns):
            is_refused |= is_in_scope and not has_said_yes
            is_requested &= clause != "no"  # "Cancel it. No, don't."
        elif _NEGATED.search(clause) or (clause.endswith("?") and patterns.mention.match(clause)):
            continue
        elif patterns.request.search(clause) or _is_go_ahead(clause):
            is_requested = has_said_yes = True
            is_refused &= not _may_concern(clause, argument_words)
        elif _YES.search(clause) or _CONCESSION.search(clause):
            has_said_yes = True
            is_requested |= patterns.is_update  # "Yes. Don't change the flights" limits the update
            is_refused &= not _CONCESSION.search(clause)
    return is_refused


def _declines_proposal(
    clause: str, proposal: list[str], reply: list[str], patterns: _ToolPatterns
) -> bool:
    """Return whether a clause such as "no" or "never mind" answers a proposal of this write."""
    is_plain_no = bool(_PLAIN_NO.fullmatch(clause)) or reply in (["wait"], ["hold on"])
    if not (is_plain_no or _WITHDRAWAL.fullmatch(clause)):
        return False
    if any(_AMENDMENT.search(other) or _YES.search(other) for other in reply[1:]):
        return False
    if is_plain_no and _ACKNOWLEDGEMENT.fullmatch(reply[0]) and reply[-1].endswith(" else"):
        return False
    questions = _get_questions(proposal)
    if all(map(_UNRELATED_QUESTION.search, questions.split("? "))):
        return not is_plain_no and bool(re.search(r"keep|leave|stop|abort", clause))
    if _proposes_other_action(proposal, patterns) or _REASON_QUESTION.search(questions):
        return False
    is_about_write = patterns.mention.search(questions) or _CONFIRMATION_REQUEST.search(questions)
    return not is_plain_no or bool(is_about_write and not _SIDE_QUESTION.search(questions))


def _proposes_other_action(proposal: list[str], patterns: _ToolPatterns) -> bool:
    is_mentioned = any(map(patterns.mention.search, proposal))
    return not is_mentioned and bool(_ANY_ACTION.search(_get_questions(proposal)))


def _get_questions(clauses: list[str]) -> str:
    """Return the clauses that end in a question mark, or else the last two, as one text."""
    return " ".join([clause for clause in clauses if clause.endswith("?")] or clauses[-2:])


def _is_go_ahead(clause: str) -> bool:
    return bool(_PROCEED.search(clause)) and not _ANY_ACTION.search(clause)


def _may_concern(text: str, argument_words: set[str]) -> bool:
    """Return False if `text` names records and the call has none of them."""
    identifiers = _IDENTIFIER.findall(text)
    return not identifiers or not argument_words.isdisjoint(identifiers)


def _split_clauses(text: str) -> list[str]:
    text = text[-MAX_TEXT_LENGTH:].lower().replace("’", "'").replace("*", "")
    clauses = (" ".join(clause.split())[-MAX_CLAUSE_LENGTH:] for clause in _CLAUSE_END.split(text))
    clauses = (_TRAILING_SYMBOLS.sub("", clause).lstrip("\"'()“”") for clause in clauses)
    return [clause for clause in clauses if clause][-MAX_CLAUSE_COUNT:]


def _build_verb_pattern(verbs: Sequence[str]) -> str:
    """Return a pattern for the inflections of `verbs`, and nouns such as "cancellation"."""
    stems = "|".join(re.escape(verb.removesuffix("e").removesuffix("y")) for verb in verbs)
    return rf"\b(?:{stems})(?:[eylpt]|ie)?(?:s|e?d|ing|ation|ication|ion|ment)?\b(?<!reservation)"


_ANY_ACTION = re.compile(_build_verb_pattern([*verbs for verbs in _SYNONYM_GROUPS]))


@lru_cache(maxsize=256)
def _compile_tool_patterns(tool: str) -> _ToolPatterns:
    words = [word.lower() for word in _WORD.findall(tool)] or [tool]
    groups = (group for word in words for group in _SYNONYM_GROUPS if word in group)
    verbs = next(groups, words)
    verb = _build_verb_pattern(verbs)
    nouns = "|".join(re.escape(word.removesuffix("s")) for word in words + _RECORD_NOUNS.split())
    return _ToolPatterns(
        mention=re.compile(verb),
        request=re.compile(
            r"(?:^|\b(?:please|just|then|and|yes|ok|okay|do|let's|you|(?:want|like|need) to) )"
            + verb
        ),
        refusal=re.compile(
            rf"(?:{_NEGATION}|(?P<determiner>^no(?! issue)))"
            rf"(?P<subject>(?: (?!{verb})[#\w]+){{1,2}}(?= (?:to be )?\w+ed\b))?"
            rf"(?: to be)? {verb}(?P<object>.*)"
        ),
        whole_object=re.compile(
            rf"(?: (?:it|that|this|them|anything|my|our|the|of|for|\$\d+|(?:{nouns})s?))*{_END}"
            r"(?: (?:and|until|before|(?:i|we) (?:still )?need) .*"
            r"|\b(?P<qualifier> (?:to|from|on) .*))?"
        ),
        is_update=verbs[0] in _UPDATE_VERBS.split(),
    )
