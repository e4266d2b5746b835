import csv
import datetime
import io
import re
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.xml.constants import SHEET_MAIN_NS

from imprint_client.errors import Invalid, TooLarge
from imprint_core import files
from imprint_core.csv_export import csv_lines
from imprint_core.tables import read_table
from tests.transfer.support import as_xlsx

COLUMNS = {"name": ["title"], "text": ["prompt"]}
ROWS = [["greet", 'Say "hi", then; stop\n\n  größe'], ["sum", " 1|2\t3"]]
EXPECTED = [{"name": name, "text": text} for name, text in ROWS]


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def with_part(workbook, name, change):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as new:
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return out.getvalue()


def cells(data, name="t.csv", columns=COLUMNS, **options):
    data = data.encode() if isinstance(data, str) else data
    return [row.cells for row in read_table(data, name, columns, **options).rows]


CLEAN = [["name", "text"], *ROWS]
SAVED = {
    "clean": as_csv(CLEAN),
    "semicolons": as_csv(CLEAN, delimiter=";"),
    "tabs": as_csv(CLEAN, delimiter="\t"),
    "pipes": as_csv(CLEAN, delimiter="|"),
    "sep line": "sep=;\n" + as_csv(CLEAN, delimiter=";"),
    "bom and crlf": "\ufeff" + as_csv(CLEAN).replace("\n", "\r\n"),
    "all quoted": as_csv(CLEAN, delimiter=";", quoting=csv.QUOTE_ALL),
    "title rows": as_csv([["Prompts, 2024; by name", ""], [], ["Owner", "Support"], *CLEAN]),
    "empty rows": as_csv([[], CLEAN[0], ["", ""], ROWS[0], [" "], ROWS[1], [], ["", ""]]),
    "header case": as_csv([[" Title ", "PROMPT"], *ROWS]),
    "empty columns": as_csv([["", *row, "", ""] for row in CLEAN]),
    "spaces after commas": '"name", "text"\ngreet, "Say ""hi"", then; stop\n\n  größe"\nsum, " 1|2\t3"',
    "xlsx": as_xlsx(CLEAN),
    "xlsx with a cover sheet and a title": as_xlsx([["Read me"]], [["Prompts"], [], *CLEAN]),
    "xlsx with a wrong size": with_part(
        as_xlsx(CLEAN), "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b'ref="A1:B3"', b'ref="A1"')
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(how):
    assert cells(SAVED[how]) == EXPECTED


def test_rows_have_a_spreadsheets_numbers_and_other_columns_are_kept():
    table = read_table(b'Title\n\nname,text, Owner\na,"x\ny",me\n\nb,z\n', "t.csv", COLUMNS, ["tags"])
    assert table.header == ["name", "text", "Owner"]
    assert [(row.number, row.cells["Owner"]) for row in table.rows] == [(4, "me"), (6, "")]


def test_one_column_may_hold_unquoted_commas():
    assert cells("Message\nlate, again\n", columns=["message"]) == [{"message": "late, again"}]


def test_a_cell_may_be_larger_than_the_csv_modules_default_limit():
    assert cells(as_csv([["name", "text"], ["big", "x\n" * 150_000]]))[0]["text"] == "x\n" * 150_000


def test_workbook_values_become_text():
    row = [3.0, 0.5, True, datetime.datetime(2024, 1, 31), "a_x000D_\nb", "v1.0"]
    assert list(cells(as_xlsx([list("abcdef"), row]), columns=["a"])[0].values()) == [
        *("3", "0.5", "TRUE", "2024-01-31", "a\nb", "v1.0")
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "is empty"),
        ("name,body\na,b\n", "needs a column headed 'text' or 'prompt'. Row 1 has 'name', 'body'"),
        ("name,text\na,one, two\n", "row 2: there are more cells"),
        ('name,text\na,"open\nb,c\n', "row 2: a double quote is not closed"),
        ("name,text,Text\na,b,c\n", "two columns headed 'Text'"),
        ("name,text\na,größe".encode("cp1252"), r'not UTF-8 text \(line 2\).*"CSV UTF-8" or as xlsx'),
        (as_xlsx(CLEAN)[:-40], "is damaged"),
        ("name,text\na,costs 1,000\n", "row 2: there are more cells"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as .xlsx"),
    ],
    ids=range(9),
)
def test_a_table_that_cannot_be_read_says_why(data, cause):
    with pytest.raises(Invalid, match=cause):
        cells(data)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "mac-roman"])
def test_an_encoding_can_be_chosen(encoding):
    assert cells(as_csv(CLEAN).replace("\n", "\r\n").encode(encoding), encoding=encoding) == EXPECTED


@pytest.mark.parametrize("encoding", ["nonsense", "hex", "undefined", "a\0"])
def test_an_encoding_that_does_not_fit_is_named(encoding):
    with pytest.raises(Invalid, match=r"is not"):
        cells(b"name,text\na,b", encoding=encoding)


@pytest.mark.parametrize(
    ("text", "encoding"), [("café", "windows-1252"), ("\ufeffcafe", "cp932"), ("cafe", "utf-16")]
)
def test_utf8_is_never_garbled_by_another_encoding(text, encoding):
    with pytest.raises(Invalid, match=r"u\.md is UTF-8 text"):
        files.decode(text.encode(), "u.md", encoding)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("cafe", "windows-1252"), ("cafe", "utf-16-le"), ("café", "UTF8"), ("日本", "iso-2022-jp")],
)
def test_a_file_that_is_in_the_chosen_encoding_may_also_pass_for_utf8(text, encoding):
    assert files.decode(text.encode(encoding), "u.md", encoding) == text


@pytest.mark.parametrize(
    ("kind", "saved", "read"), [("str", "x", "x"), ("str", "", ""), ("n", "", None), ("e", "#REF!", None)]
)
def test_a_formula_gives_its_saved_value_or_stops_the_file(kind, saved, read):
    cell = f'<c r="B2" t="{kind}"><f>C9</f><v>{saved}</v></c>'.encode()
    book = with_part(
        as_xlsx([["name", "text"], ["a", "=C9"]]),
        "xl/worksheets/sheet1.xml",
        lambda part: re.sub(rb'<c r="B2".*?</c>', cell, part),
    )
    if read is None:
        with pytest.raises(Invalid, match="row 2: The formula =C9 in the column 'text'"):
            read_table(book, "t.xlsx", COLUMNS)
    else:
        assert read_table(book, "t.xlsx", COLUMNS).rows[0].cells["text"] == read


def test_every_sheet_with_the_columns_is_read_and_the_others_are_named():
    book = as_xlsx(
        CLEAN, [["Read me"]], [["Prompt", "Title", "Tags"], ["x", "more", "t"]], [["name"]], CLEAN, []
    )
    hidden = with_part(
        book, "xl/workbook.xml", lambda xml: xml.replace(b'"5" state="visible"', b'"5" state="hidden"')
    )
    table = read_table(hidden, "t.xlsx", COLUMNS, ["tags"])
    assert [(row.place, row.cells["name"]) for row in table.rows] == [
        ("sheet Sheet, row 2", "greet"),
        ("sheet Sheet, row 3", "sum"),
        ("sheet Sheet2, row 2", "more"),
    ]
    assert [(each.sheet, each.suspect) for each in table.unread] == [
        *(("Sheet1", False), ("Sheet3", True), ("Sheet4", False))
    ]
    assert table.remarks()[2] == "The sheet Sheet4 was not read: it is hidden."


@pytest.mark.parametrize(
    "data",
    [
        b"name,text,\na,b,ask Ana\n",
        b"name,text\na,b,ask Ana\n",
        b"name,,text\na,ask Ana,b\n",
        as_xlsx([["name", "text"], ["a", "b", None, " ask Ana"]]),
    ],
    ids=range(4),
)
def test_a_note_under_no_heading_is_reported_and_holds_up_nothing(data):
    table = read_table(data, "t.csv", COLUMNS)
    assert [row.cells for row in table.rows] == [{"name": "a", "text": "b"}]
    assert table.remarks() == ["Row 2: Not read, because its column has no heading: 'ask Ana'."]


ESCAPED = {
    "a_x000A_b_x000b_c": "a\nb\vc",
    "a_x000D__x000A_b": "a\nb",
    "_x005F_x000A_": "_x000A_",
    "_x005F_x005F_ box005F_": "_x005F_ box005F_",
    "_xD83D__xDE00_": "😀",
}


def with_shared_strings(texts):
    """As Excel saves text: in one table that the cells point to."""
    cells = "".join(f'<row><c t="s"><v>{index}</v></c></row>' for index in range(len(texts)))
    strings = "".join(f"<si><t>{text}</t></si>" for text in texts)
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    listed = f'<Override PartName="/xl/strings.xml" ContentType="{kind}"/><Override'
    book = with_part(
        as_xlsx([]), SHEET, lambda xml: xml.replace(b"<sheetData>", f"<sheetData>{cells}".encode())
    )
    out = io.BytesIO(
        with_part(book, "[Content_Types].xml", lambda xml: xml.replace(b"<Override", listed.encode(), 1))
    )
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr("xl/strings.xml", f'<sst xmlns="{SHEET_MAIN_NS}">{strings}</sst>')
    return out.getvalue()


@pytest.mark.parametrize("save", [with_shared_strings, lambda texts: as_xlsx([[text] for text in texts])])
def test_a_workbooks_escapes_are_decoded_once(save):
    assert [row["text"] for row in cells(save(["text", *ESCAPED]), columns=["text"])] == [*ESCAPED.values()]


SHEET = "xl/worksheets/sheet1.xml"
BOMBS = {
    "bytes": (SHEET, b"<sheetData>", b" " * 1000, 70_000),
    "cells": (SHEET, b"<sheetData>", b"<row/>", 3_100_000),
    "styles": ("xl/styles.xml", b'<fonts count="1">', b"<font/>", 300_000),
    "far columns": (SHEET, b"<sheetData>", b'<row><c r="XFD1"/></row>', 5000),
    "a far row": (SHEET, b"<sheetData>", b'<row r="99999999999"/>', 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", BOMBS)
def test_a_workbook_bomb_is_refused_in_little_memory(kind):
    part, after, filler, times = BOMBS[kind]
    bomb = with_part(as_xlsx(CLEAN), part, lambda xml: xml.replace(after, after + filler * times))
    if times > 5000:  # The others are slow to trace, and hold one row at a time.
        tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match="limit of"):
            cells(bomb)
        assert tracemalloc.get_traced_memory()[1] < 64 * files.MIB
    finally:
        tracemalloc.stop()


def test_formulas_stay_text():
    row = ["=1+1", "+1", "-x", "@a", " =1", "\tx", "a=b", -1, None, {"a": "é"}, True]
    written = list(csv.reader(csv_lines(["=h"], [row])))
    assert written[0] == ["\ufeff'=h"]
    assert written[1] == ["'=1+1", "'+1", "'-x", "'@a", "' =1", "'\tx", "a=b", "-1", "", '{"a": "é"}', "true"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.text('ab ,;\t|"\né', max_size=8), max_size=5), st.sampled_from(",;\t|"))
def test_any_cells_survive_any_separator(texts, separator):
    rows = [["name", "text"], *(["n", text] for text in texts)]
    assert [row["text"] for row in cells(as_csv(rows, delimiter=separator))] == texts


def test_text_files(tmp_path):
    (tmp_path / "a.md").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert files.read_text(tmp_path / "a.md") == "one\ntwo\n"
    assert [files.decode(data, "a") for data in (b"one\rtwo\r", b"a\rb\n")] == ["one\ntwo\n", "a\rb\n"]
    with pytest.raises(Invalid, match=r"b\.md cannot be read: No such file"):
        files.read_text(tmp_path / "b.md")
    with pytest.raises(TooLarge):
        files.read_text(tmp_path / "a.md", limit=4)
