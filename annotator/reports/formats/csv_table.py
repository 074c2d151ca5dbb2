"""Export a table as CSV, with unrounded values and a column for each interval bound."""

from annotator.reports.common.sections import Table
from evaluation.tables.writing import write_csv

# A spreadsheet that guesses the encoding would garble these.
_ASCII_HEADINGS = {"κ": "kappa", "α": "alpha"}


def render_csv(table: Table) -> bytes:
    columns = [
        _ASCII_HEADINGS.get(heading, heading) + suffix
        for row in table.rows[:1]
        for heading, cell in row.items()
        for suffix in cell.values
    ]
    rows = ([*cell.values.values() for cell in row.values()] for row in table.rows)
    return b"".join(write_csv(columns, rows))
