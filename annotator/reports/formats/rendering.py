"""Render the whole report in a named format, for both the command and the download."""

import json
from base64 import b64encode
from hashlib import sha256

from django.conf import settings
from django.template.loader import render_to_string

from annotator.raters.selection import Selection
from annotator.reports.charts import plotly_script
from annotator.reports.contents import (
    describe_methods,
    list_all_findings,
    list_all_sections,
    summarise_report,
)
from annotator.reports.formats.json_report import serialize_report
from annotator.reports.formats.text_report import render_text
from annotator.reports.report import Report

STYLESHEETS = ("base", "components", "charts", "reports")


def render_report(selection: Selection, reference: str, format_name: str) -> str:
    report = Report(selection, reference, links=False)
    if format_name == "json":
        return json.dumps(serialize_report(report), indent=2, allow_nan=False)
    return render_html(report) if format_name == "html" else render_text(report)


def render_html(report: Report) -> str:
    """Render a standalone HTML file.

    Build `report` with `links=False`, since the file's reader may not reach the server.
    """
    static = settings.ASSETS_DIR / "static"
    scripts = [plotly_script.read_source().decode(), (static / "js/charts.js").read_text("utf-8")]
    # As a browser will read them, so that their hashes match.
    scripts = [script.replace("</script", r"<\/script").replace("\r\n", "\n") for script in scripts]
    hashes = [b64encode(sha256(script.encode()).digest()).decode() for script in scripts]
    context = {
        "project": report.scope.project,
        "where": report.scope.selection.where,
        "summary": summarise_report(report),
        "findings": list_all_findings(report),
        "sections": list_all_sections(report),
        "methods": describe_methods(report),
        "styles": [(static / f"css/{name}.css").read_text("utf-8") for name in STYLESHEETS],
        "scripts": scripts,
        "hashes": hashes,
        "stands_alone": True,
    }
    return render_to_string("reports/standalone.html", context)
