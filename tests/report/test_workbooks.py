"""Workbooks, as openpyxl writes them and as LibreOffice really saves them."""

import shutil
import subprocess
from datetime import date
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook
from required import stop_for_lack_of

from sgdlib.report import _grid, _workbook
from tools.chapters import ROOT


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table if isinstance(table, list) else [[*table], *table.to_numpy().tolist()]:
            sheet.append(row)
    return book


def saved(book):
    book.save(data := BytesIO())
    return data.getvalue()


def test_the_visible_sheet_with_the_target_is_read(houses, read, assert_holds):
    codebook = [["size", "in m²"], ["price", "in 2020"], ["age", "in years"]]
    book = workbook(old=houses * 2, codebook=codebook, empty=[], data=houses)
    book["old"].sheet_state, book.active = "hidden", 1
    assert_holds(design := read(saved(book), "t.XLSX"), houses)
    assert design.notes == ["Read as sheet 'data'."]
    assert_holds(read(saved(book), "t.xlsx", sheet="OLD"), houses * 2)


def test_two_sheets_with_the_target_need_a_choice(houses, read, refusal, assert_holds):
    content = saved(workbook(**{"2023": houses * 2, "2024": houses}))
    assert "Set sheet to one of '2023' and '2024'" in refusal(content)
    assert "sheet must be one of '2023', '2024'" in refusal(content, sheet="2025")
    assert_holds(read(content, sheet=2024), houses)


def test_cells_keep_their_meaning(houses, read):
    table = houses.assign(
        zip=["02134", "10001"] * 20, region=["NA", "NA", "EU", "EU"] * 10, group=None,
        ratio=[1.092, 707] * 20, typed=["1.092", "12,5"] * 20, day=date(2021, 1, 3),
    )  # fmt: skip
    sheet = (book := workbook(data=table))["data"]
    sheet["B9"] = "#DIV/0!"
    for cells, label in ("F2:F21", "a"), ("F22:F41", "b"):
        sheet.merge_cells(cells)
        sheet[cells.partition(":")[0]] = label
    design = read(saved(book), categorical="zip")
    assert [column.counts() for column in design.columns[2:5]] == [
        {"02134": 20, "10001": 19}, {"EU": 19, "NA": 20}, {"a": 19, "b": 20},
    ]  # fmt: skip
    assert design.X[["ratio", "typed"]][:2].to_numpy().tolist() == [[1.092, 1092], [707, 12.5]]
    assert "errors: 1 in 'age'. See line 9." in " ".join(design.notes)


def test_a_file_is_known_by_its_content(houses, read, refusal, assert_holds):
    assert_holds(read(houses.to_csv(sep="\t"), "export.xls"), houses)
    assert "Cannot read data" in refusal(saved(workbook(data=houses))[:-40], name="t.xlsx")
    assert "Cannot read data" in refusal(b"\xd0\xcf\x11\xe0" + bytes(600), name="t.xls")


def test_the_limits_hold(houses, refusal, monkeypatch):
    book = workbook(data=houses)
    with ZipFile(bomb := BytesIO(saved(book)), "a", ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(10**6))
    book["data"]["CA1000000"] = 1  # the empty cells up to it would fill 2.5 GB
    monkeypatch.setattr(_workbook, "MAX_MEMORY", 10**8)
    assert "limit of 100,000,000 bytes" in refusal(saved(book))
    book["data"]["XFD1048576"] = 1
    assert "Cell limit exceeded" in refusal(saved(book))
    monkeypatch.setattr(_grid, "MAX_BYTES", 10**6)
    assert "unpacks to more than the limit" in refusal(bomb.getvalue())


# A locale, and the filters. One for CSV gives the separator, the quote and the character set.
CSV = "csv:Text - txt - csv (StarCalc):{},34,{},1,,0,false,true,true"
FORMS = ["xlsx", "xls", "ods", *(CSV.format(*f) for f in [(44, 76), (59, 1), (9, 65535), (32, 76)])]
LOCALE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale"><value>{}</value></prop></item></oor:items>"""


@pytest.fixture(scope="module")
def soffice():
    subprocess.run(["bash", ROOT / "tools/ensure_libreoffice.sh"])
    return shutil.which("soffice") or stop_for_lack_of("LibreOffice", "tools/ensure_libreoffice.sh")


@pytest.mark.slow
@pytest.mark.parametrize("locale, amount", [("en-US", "16,000.00"), ("de-DE", "16.000,00")])
def test_what_libreoffice_saves(soffice, houses, read, assert_holds, tmp_path, locale, amount):
    truth = houses.assign(
        size=houses["size"] * 14, age=houses["age"] - 9.5, price=houses["price"] * 100
    )
    table = truth.assign(town=["Köln", "Bad Tölz"] * 20, sold=date(2021, 1, 3))
    rows = [["Häuser, 2021"], [], [*table], *table.to_numpy().tolist()]
    rows.append(["=1/0", 1, 1, "Köln", date(2021, 1, 3)])
    rows.append(["=SUM(A4:A43)", "=SUM(B4:B43)", "=SUM(C4:C43)", "Insgesamt"])
    rows[-2][1:3] = None, None
    book = workbook(data=rows)
    for column, form in zip("ABC", ["#,##0", "0.0;(0.0)", '#,##0.00" €"']):
        for cell in book["data"][column]:
            cell.number_format = form
    book.save(source := tmp_path / "houses.xlsx")
    (profile := tmp_path / "profile/user").mkdir(parents=True)
    (profile / "registrymodifications.xcu").write_text(LOCALE.format(locale), "utf8")

    truth.insert(2, "town = Köln", [1, 0] * 20)
    for i, form in enumerate(FORMS):
        command = [soffice, f"-env:UserInstallation={profile.parent.as_uri()}", "--headless"]
        command += ["--convert-to", form, "--outdir", tmp_path / str(i), source]
        subprocess.run(command, check=True, capture_output=True, timeout=300)
        (path,) = (tmp_path / str(i)).iterdir()
        assert_holds(read(None, data=path), truth)
    assert amount in (tmp_path / "3/houses.csv").read_text("utf8")  # the locale took effect
