"""The first pass of redaction: collect the sensitive values of an episode."""

import re
from collections.abc import Iterable
from typing import Any

from evaluation.episode import Call, Step
from evaluation.redaction.config import Redaction
from evaluation.redaction.fields import get_classifier
from evaluation.redaction.findings import NUMBER_KINDS, Finding, Kind, Span
from evaluation.redaction.implied_fields import label_answer, parse_table
from evaluation.redaction.known_values import KnownValues
from evaluation.redaction.scanning import get_scanner
from evaluation.redaction.traversal import Traversal, is_encoded_container
lazy from evaluation.domains.result_parsing import parse_result

MAX_CODE_LENGTH = 3

_RECORD_ID_FIELD = re.compile(
    r"(?:(?:order|tracking|item|product|invoice|booking|reservation|ticket|transaction|shipment)"
    r"_?(?:[iI][dD]s?|[nN]umbers?)|sku|imei|iccid)"
    r"""\\?["']: ?(\[[\d\s"'\\#,-]*|[\d "'\\#-]*)"""
)
_RECORD_ID = re.compile(r"\d(?:[\d -]*\d)?")


class Finder:
    """Adds the values of sensitive fields, and the detectors' matches, to `known`."""

    def __init__(self, redaction: Redaction, known: KnownValues) -> None:
        self.spans: dict[str, list[Span]] = {}  # the detectors' matches, by text
        self.clean_results: set[tuple[str, str]] = set()  # by tool; they have no finding
        self._known = known
        self._classifier = get_classifier(redaction)
        self._scanner = get_scanner(redaction)
        self._traversal = Traversal(
            redaction, self._visit_field, self._visit_text, self._visit_text
        )
        self._pending: list[Finding] = []
        self._record_ids: set[str] = set()
        self._unread_results: list[str] = []  # those whose record ids aren't collected yet

    def scan_steps(self, steps: Iterable[Step]) -> None:
        question = ""
        for step in steps:
            if isinstance(step, Call):
                self._traversal.map_value(step.arguments, step.tool)
                self._scan_result(step)
            else:
                self._traversal.map_value(step.text)
                if step.role == "user" and (answer := label_answer(question, step.text)):
                    self._visit_text(answer)
                question = step.text if step.role == "agent" else ""
            if step.state:
                self._visit_text(step.state)
        self._add_pending()

    def scan_value(self, value: Any, name: str = "") -> None:
        self._traversal.map_value(value, name)
        self._add_pending()

    def is_record_id(self, kind: str, value: str) -> bool:
        """Return whether a result gave `value`, which looks like a `kind`, as a record's id.

        Arguments don't count, since a caller may give a card number in place of an order id.
        """
        if kind not in NUMBER_KINDS:
            return False
        while self._unread_results:
            for id_list in _RECORD_ID_FIELD.findall(self._unread_results.pop()):
                self._record_ids.update(_RECORD_ID.findall(id_list))
        return value in self._record_ids

    def _scan_result(self, call: Call) -> None:
        if not (result := call.result):
            return
        key = get_result_key(call)
        is_plain_tool = key and not self._classifier.find_field_types("", key)
        if is_plain_tool and self._scanner.is_clean_json(result):
            self.clean_results.add((key, result))
            return
        self._unread_results.append(result)
        self._traversal.map_value(result, key)
        # A result that was scanned as text may be YAML or an object's repr, which has fields too.
        is_text = result in self.spans
        if is_text or "columns" in result or "headers" in result:
            parsed = parse_result(result)
            if is_text and isinstance(parsed, dict | list):
                self._traversal.map_value(parsed, call.tool)
            self._traversal.map_value(parse_table(parsed), call.tool)

    def _visit_field(self, kind: str, value: str) -> str:
        self._pending.append(Finding(kind, value, is_field=True))
        return value

    def _visit_text(self, text: str) -> str:
        if len(text) <= MAX_CODE_LENGTH and text.isupper():
            self._known.codes.add(text)
        spans = self.spans[text] = self._scanner.find_spans(text)
        for start, end, kind in spans:
            if kind == Kind.PLACEHOLDER:
                self._known.reserve_placeholder(text[start:end])
            else:
                self._pending.append(Finding(kind, text[start:end], is_field=False))
        return text

    def _add_pending(self) -> None:
        for finding in self._pending:
            if finding.is_field or not self.is_record_id(finding.kind, finding.value):
                self._known.add_finding(finding)
        self._pending.clear()


def get_result_key(call: Call) -> str:
    """Return the field name for the result of `call`: the tool's, if it may be a record.

    The plain result of `reset_password` is a message, and not a password.
    """
    return call.tool if is_encoded_container(call.result or "") else ""
