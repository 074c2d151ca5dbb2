import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from evaluation.errors import InputError
from evaluation.tables.reading import read_table
from evaluation.tables.writing import FORMATS

KNOWN_COLUMNS = ("episode", "annotator", "note")
CLEAN_CSV = 'episode,annotator,note\n7,Zoë,"Refunded €5, “late”"\n8,Zoë,\n'
EXPECTED_ROWS = [
    {"episode": "7", "annotator": "Zoë", "note": "Refunded €5, “late”"},
    {"episode": "8", "annotator": "Zoë"},
]


def read_content(content, **options):
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "table")).write_bytes(content)
        return read_table(path, KNOWN_COLUMNS, **options)


def build_workbook(directory, **sheets):
    with Workbook(directory / "book.xlsx") as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return (directory / "book.xlsx").read_bytes()


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN_CSV.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        CLEAN_CSV.replace("\n", "\r").encode(),
        "episode;annotator;note\r\n7;Zoë;Refunded €5, “late”\r\n8;Zoë\r\n".encode(),
        "episode\tannotator\tnote\n7\tZoë\tRefunded €5, “late”\n8\tZoë\t\n".encode(),
        f"Labels, second round, final, really\n\n{CLEAN_CSV},,\n\n".encode(),
        CLEAN_CSV.replace("episode,annotator,note", " EPISODE , Annotator,Note").encode(),
        CLEAN_CSV.replace("8,", "episode,annotator,note\n8,").encode(),
        '{"episode": 7, "Annotator": "Zoë", "note": "Refunded €5, “late”"}\n\n'
        '{"episode": 8.0, "Annotator": "Zoë", "note": NaN}'.encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    assert [row.cells for row in read_content(content).rows] == EXPECTED_ROWS


def test_rows_are_numbered_as_the_spreadsheet_shows_them(tmp_path):
    rows = [[], ["Labels"], ["Episode", "Annotator"], [7, True], [], [8.0, "b"]]
    table = read_content(build_workbook(tmp_path, Notes=[["Read me first"]], Labels=rows))
    assert [tuple(row) for row in table.rows] == [
        (4, {"episode": "7", "annotator": "True"}),
        (6, {"episode": "8", "annotator": "b"}),
    ]


def test_a_workbook_with_two_tables_is_rejected(tmp_path):
    rows = [["episode", "annotator"], ["7", "a"]]
    with pytest.raises(InputError, match="sheets First, Second"):
        read_content(build_workbook(tmp_path, First=rows, Second=rows))


def test_a_distant_cell_is_rejected_before_the_grid_is_allocated(tmp_path):
    with Workbook(tmp_path / "far.xlsx") as book:
        book.add_worksheet().write(999_999, 49, "stray")
    with pytest.raises(InputError, match="row 1,000,000 and column 50"):
        read_content((tmp_path / "far.xlsx").read_bytes())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("note", ["é", "€5", "½", "Müller", "“late”", "JOSÉ"])
def test_a_one_row_table_is_decoded_correctly(note, encoding):
    [row] = read_content(f"episode,note\n7,{note}\n".encode(encoding)).rows
    assert row.cells["note"] == note


@pytest.mark.parametrize(
    ("note", "encoding"),
    [("Агент отменил бронь без причины", "cp1251"), ("予約を取り消しました", "cp932")],
)
def test_the_code_page_of_another_script_is_detected(note, encoding):
    assert read_content(f"episode,note\n7,{note}\n".encode(encoding)).rows[0].cells["note"] == note


def test_another_code_page_can_be_named():
    content = "episode,note\n7,Zażółć gęślą\n".encode("cp1250")
    assert read_content(content, encoding="cp1250").rows[0].cells["note"] == "Zażółć gęślą"
    for encoding in ("utf-8", "no-such-encoding"):
        with pytest.raises(InputError, match=f"not text in the encoding {encoding}"):
            read_content(content, encoding=encoding)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b'episode,note\n1,a\n2,"open\n3,b\n', "Row 3.*quotation mark"),
        (b"episode,note\n1,late, and rude\n", "Row 2 has 3 cells"),
        (b"episode,note,Note\n1,a,b\n", "Two columns are named note"),
        (b'{"episode": "1"}\n{"episode": ', "Row 2 is not valid JSON"),
        (b'{"episode": "1"}\n[1]', "Row 2 is not a JSON object"),
        (b"PK\x03\x04 and no more", "not a readable spreadsheet"),
    ],
)
def test_a_malformed_table_is_rejected_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_content(content)


formulas = st.text("=+-@' \t\r\n\";,a", max_size=6)


@pytest.mark.parametrize("file_format", FORMATS)
@given(st.lists(st.text(min_size=1) | formulas.filter(bool), min_size=1, max_size=8))
@example(["<r>&</r>", "_x000D_", "007", "TRUE", "\0", "\x1b[0m" * 40, "{=1}", "note"])
@example(["𮕼f+𣳼â賹]ù", "繴"])
def test_any_text_round_trips(file_format, notes):
    rows = [(f"e{number}", note) for number, note in enumerate(notes)]
    written = b"".join(FORMATS[file_format].write(("episode", "note"), rows))
    assert [row.cells.get("note") for row in read_content(written).rows] == notes


def test_no_csv_cell_starts_like_a_formula_whatever_the_separator():
    rows = [("=1+1", " @x", "\t-1", "a;=1", -2)]
    written = b"".join(FORMATS["csv"].write(list("abcde"), rows)).decode()
    assert written.splitlines()[1] == '\'=1+1,\' @x,"\'\t-1","a;=1",-2'


def test_text_beyond_a_cells_limit_continues_on_a_second_sheet_and_is_read_whole():
    notes = ["a" * 32_767, "\N{GRINNING FACE}" * 20_000, "=1 \r\n" * 9000 + " " * 40_000]
    content = b"".join(FORMATS["xlsx"].write(KNOWN_COLUMNS, [("7", "a", note) for note in notes]))
    assert [row.cells["note"] for row in read_content(content).rows] == notes
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheet, overflow = (
        book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    )
    assert [row[0] for row in overflow] == [1, 2]
    cells = [*row for row in sheet + overflow]
    assert max(len(str(cell).encode("utf-16-le")) // 2 for cell in cells) == 32_767
