"""Render a suite's results as text and as JUnit XML."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from annotator.core.formatting import format_quantity
from annotator.monitoring.suites.checking import EvaluatorResult, SuiteResult
from annotator.reports.common.formatting import escape_unprintable


def render_text(check: SuiteResult) -> str:
    suite = check.suite
    description = (
        f"{format_quantity(check.episodes)}, against people on {suite.axis} in {suite.study_name}"
    )
    lines = [f"Suite {suite.name}: {description}.", *check.notes]
    for result in check.results:
        lines += ["", f"{result.version}: {result.outcome}"]
        lines += [f"  {line}" for line in _iter_detail_lines(result)]
    lines += ["", "Passed." if check.passed else "Failed."]
    return "\n".join(map(escape_unprintable, lines))


def render_junit(check: SuiteResult) -> bytes:
    """Return JUnit XML that contains a failure or an error if and only if `check` failed."""
    root = Element("testsuites", name=check.suite.name)
    for result in check.results:
        name = escape_unprintable(f"{check.suite.name}.{result.name}")
        group = SubElement(root, "testsuite", name=name)
        for title, tag, message in _iter_test_cases(result):
            case = SubElement(
                group, "testcase", classname=name, name=escape_unprintable(title), time="0"
            )
            if tag:
                text = escape_unprintable(message)
                SubElement(case, tag, message=text, type=result.outcome).text = text
        output = map(escape_unprintable, [*check.notes, *_iter_detail_lines(result)])
        SubElement(group, "system-out").text = "\n".join(output)
    for element in (root, *root):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(total, str(len(element.findall(f".//{tag}"))))
        element.set("time", "0")
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _iter_test_cases(result: EvaluatorResult) -> Iterator[tuple[str, str | None, str]]:
    failure_tag = "error" if result.outcome == "incomplete" else "failure"
    for criterion in result.criteria:
        yield criterion.name, None if criterion.is_met else failure_tag, criterion.text
    if result.outcome == "fail":
        for regression in result.regressions:
            yield f"episode {regression.episode}", "failure", str(regression)


def _iter_detail_lines(result: EvaluatorResult) -> Iterator[str]:
    if scores := result.now:
        prefix = f"{result.baseline_version} had"
        yield f"accuracy {scores.accuracy}; at the baseline, {prefix} {result.before.accuracy}"
        yield f"failure recall {scores.recall}; at the baseline, {prefix} {result.before.recall}"
    for regression in result.regressions:
        yield f"regressed {regression}"
    if result.improved.n:
        yield f"improved on {format_quantity(result.improved.n)}"
    yield from (criterion.text for criterion in result.criteria if not criterion.is_met)
