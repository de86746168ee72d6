"""Tables as people save them: the clean table's numbers, or a message that settles the doubt."""

import gzip
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm

from sgdlib.report import _grid, _table

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "area": rng.normal(110, 20, 60).round(1),
        "rooms": rng.integers(1, 7, 60),
        "región": rng.choice(["Málaga", "None", "Sur"], 60),
        "price": rng.uniform(1000, 900_000, 60).round(2),
    }
)
DESIGN = TABLE[["area", "rooms"]].assign(
    **{f"región = {word}": TABLE["región"] == word for word in ("None", "Sur")}
)
NUMBERS = TABLE.drop(columns="región")


def saved(table=TABLE, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def with_cell(column, value, row=7, table=TABLE):
    table = table.astype(object)
    table.loc[row, column] = value
    return saved(table)


CLEAN = saved()
HEADER, *ROWS = CLEAN.splitlines()


def with_line(line, after):
    return "\n".join([HEADER, *ROWS[:after], line, *ROWS[after:], ""])


def assert_clean(design, rows=TABLE.index):
    assert design.X.columns.str.lower().tolist() == DESIGN.columns.str.lower().tolist()
    np.testing.assert_array_equal(design.X, DESIGN.loc[rows].astype(float))
    np.testing.assert_array_equal(design.target.values, TABLE.loc[rows, "price"])


GROUPED = TABLE.assign(price=TABLE["price"].map("{:,.2f}".format))
GERMAN = saved(GROUPED, sep=";").translate(str.maketrans(",.", ".,"))
TOTALS = f"{TABLE['area'].sum():.1f},{TABLE['rooms'].sum()},Suma,{TABLE['price'].sum():.0f}"
HARMLESS = {
    "clean": CLEAN,
    "byte-order mark": saved(quoting=1).encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": saved(sep=";"),
    "tabs": saved(sep="\t"),
    "bars": saved(sep="|"),
    "spaces": saved(sep=" "),
    "sep line": "sep=;\n" + saved(sep=";"),
    "all quoted": saved(quoting=1),
    "single quotes": saved(quoting=1, quotechar="'"),
    "comments": "# made in 2020; don't edit\n" * 70 + CLEAN + "# the end, at last\n",
    "a comment that lists the columns": f"# columns: {HEADER}\n{CLEAN}",
    "title": "Houses, 1996\n\n" + saved(sep=";"),
    "title in a cell": "My title,,,\n" + CLEAN,
    "title that is the target": "Price,,,\nTarget,price\n" + CLEAN,
    "group names": "House,,,Price\n" + CLEAN,
    "footnote": CLEAN + "\nSource: a survey\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "header again": with_line(HEADER, 30),
    "capitals": HEADER.upper() + CLEAN[len(HEADER) :],
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + ",,,\n  \n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + ",\n".join([*ROWS, ""]),
    "leading separators": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "padded": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "padded with NUL": CLEAN.replace("Sur", "Sur\0\0", 3),
    "accents in two forms": CLEAN.replace("á", unicodedata.normalize("NFD", "á"), 5),
    "exponents": saved(float_format="%.9e"),
    "index column": saved(index=True),
    "row names": saved(TABLE.rename(index="house {}".format), index=True),
    "empty and constant columns": saved(TABLE.assign(notes="", wave=3, day="1996-11-05")),
    "decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "thousands": saved(GROUPED),
    "German": GERMAN,
    "French": GERMAN.replace(".", "\u202f"),
    "Swiss": saved(GROUPED, sep=";").replace(",", "’"),
    "Latin-1": CLEAN.encode("latin-1"),
    "UTF-16": saved(sep="\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "the end mark of DOS": CLEAN + "\x1a",
    "units": with_line("m2,,,EUR", 0),
    "units in every column": with_line("(m²),count,name,€", 0),
    "footnote with a comma": CLEAN + "\nSource: a survey, 1996\n",
    "totals": with_line(TOTALS, 60),
    "totals on top": with_line(TOTALS, 0),
    "names": saved(TABLE.assign(who=TABLE.index.map("v{}".format))),
    "dates": saved(TABLE.assign(day=["3 May 2021", "04.05.2021", "2021-05-05 10:00"] * 20)),
    "dates in words": saved(TABLE.assign(day=["05jan2024", "6 Feb", "Friday, May 3, 2024"] * 20)),
    "dates in eight digits": saved(TABLE.assign(day=20210101 + TABLE.index % 9)),
    "one remark": with_cell("remark", "sold twice", table=TABLE.assign(remark="")),
    "remarks without their separators": CLEAN.replace("price", "price,remark"),
    "a stray trailing separator": CLEAN.replace(ROWS[7], ROWS[7] + ","),
    "a word in two letter cases": CLEAN.replace("Sur", "SUR", 2),
    "R": saved(index=True, index_label=False, sep=" ", quoting=2),
    "aligned": TABLE.to_string(index=False),
    "printed by pandas": TABLE.to_string(),
    "NumPy": "# " + saved(sep=" "),
    "Markdown": "".join(f"| {row} |\n" for row in [HEADER, "-,-,-,-", *ROWS]).replace(",", " | "),
}


@pytest.mark.parametrize("content", HARMLESS.values(), ids=HARMLESS)
def test_a_file_that_is_not_ambiguous_needs_no_option(read, content):
    assert_clean(read(content))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "GZ"])
def test_a_compressed_file_is_read(read, tmp_path, suffix):
    TABLE.to_csv(tmp_path / f"t.csv.{suffix}", index=False, sep=";", encoding="cp1252")
    assert_clean(read(None, f"t.csv.{suffix}", encoding=1252))  # as papermill passes it


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_a_truncated_archive_gets_one_line(refusal, tmp_path, suffix):
    TABLE.to_csv(path := tmp_path / f"t.csv.{suffix}")
    assert "Cannot read data" in refusal(path.read_bytes()[:-40], name=path.name)


def test_options_that_are_given_decide(read, refusal):
    assert_clean(read(saved(sep="\t"), sep=r"\t"))
    assert_clean(read(saved(sep=" ").replace(" ", " \t "), sep=r"\s+"))
    assert_clean(read(f"{HEADER}\n\n{CLEAN}", sep=",", skiprows=2))
    assert_clean(read(CLEAN, nrows=40), range(40))
    assert "separated by commas" in refusal(saved(sep=";"), sep=",")
    assert "set skiprows" in refusal("Title,,,\n" + CLEAN, skiprows=0)


def test_the_options_of_a_german_file_may_still_be_given(read):
    assert_clean(read(GERMAN.encode("cp850"), decimal=",", thousands=".", encoding="cp850"))
    assert_clean(read(GERMAN.replace(".", "_").replace(",", "·"), decimal="·", thousands="_"))


# The file, the words of the message, and the parameters that mend it.
MENDABLE = {
    "no header": (saved(header=False), "Set names", {"names": HEADER}),
    "a long note": (with_line("a,b,c,d,e", 9), "add 10 to the list skiprows", {"skiprows": "[10]"}),
    "second target": (saved(TABLE.iloc[:, [0, 1, 2, 3, 3]]), "'price.1'", {"drop": "PRICE.1"}),
}


@pytest.mark.parametrize("content, words, mend", MENDABLE.values(), ids=MENDABLE)
def test_the_message_names_the_parameter_that_mends_it(read, refusal, content, words, mend):
    assert words in refusal(content)
    assert_clean(read(content, **mend))


def with_column(*cells):
    return saved(TABLE.assign(c=np.resize(cells, 60)))


@pytest.mark.parametrize(
    "content, parameters, words",
    [
        (None, {}, "No such file"),
        (CLEAN, {"target": "cost"}, "Found on line 1: 'area', 'rooms', 'región' and 'price'"),
        (CLEAN, {"target": None}, "Set target to one of"),
        (CLEAN, {"columns": "area,wealth"}, "columns 'wealth' matches none"),
        (CLEAN, {"dorp": "id"}, "Unknown parameter 'dorp'. The parameters are data, target,"),
        (CLEAN, {"encoding": "klingon"}, "Set encoding"),
        (CLEAN, {"nrows": "ten"}, "nrows must be a whole number"),
        (CLEAN, {"sep": "::"}, "sep must be one character"),
        (CLEAN, {"thousands": ".", "decimal": "."}, "decimal and thousands are both '.'"),
        (CLEAN, {"target": "región"}, "must hold numbers or two labels"),
        (CLEAN, {"loss": "logistic"}, "needs two labels"),
        ("", {}, "holds no table"),
        (HEADER, {}, "No row follows"),
        (saved(TABLE.assign(price=5)), {}, "is '5' in every row"),
        (saved(TABLE.assign(price="")), {}, "'price' is empty"),
        ("x,price\n1,\n,2\n3,\n,4\n", {}, "No row is complete"),
        (b"\x89PNG\r\n\x1a\n\0\0\xff" * 9, {}, "no workbook, nor utf-8 text"),
        (saved(TABLE.assign(Price=1)), {"target": "PRICE"}, "matches 2 of the columns"),
        (CLEAN.replace("rooms", ""), {}, "'Unnamed: 1' has no name"),
        (CLEAN.replace("area", ""), {}, "'Unnamed: 0' has no name"),
        (CLEAN.replace(ROWS[7], ROWS[7].replace(".", ",")), {}, "Line 9 has 6 cells"),
        (CLEAN.replace(",price", "").replace("area", "price"), {}, "Name every column"),
        (saved(sep=" ").replace("area", "floor area"), {}, "names that hold a space"),
        (CLEAN + saved(TABLE.head(6), sep=";", header=False), {}, "line 62 seems to hold whole"),
        (with_column("1", "2").replace(ROWS[8], ROWS[8][6:]), {"drop": "c"}, "Line 10 has 4"),
        (with_column("").replace(ROWS[7], "1," + ROWS[7]), {}, "Line 9 has 6 cells"),
        (with_cell("area", "unknown"), {}, "'area' holds 'unknown' on line 9"),
        (with_cell("area", "inf"), {}, "'area' holds 'inf' on line 9"),
        (with_cell("area", "1e999"), {}, "'area' holds '1e999' on line 9"),
        (with_cell("area", "1_000"), {}, "'area' holds '1_000' on line 9"),
        (with_column("AA", "Aa", "aa"), {}, "If letter case matters"),
        (with_cell("región", "12"), {}, "'12' on line 9. That is a number among words"),
        (with_column("$1", "$2", "€3"), {}, "'c' holds '€3'"),
        (with_column("12 kg", "7.5 kg", "900 g"), {}, "'c' holds '900 g'"),
        (with_column("5%", "10%", "0.2"), {}, "'c' holds '0.2'"),
        (with_column("1.5", "2.5", "3,5"), {}, "'c' holds '3,5'"),
        (with_column(*map("<{}".format, range(60))), {}, "'c' holds '<0'"),
        (with_column(*map("town {}".format, range(40))), {}, "40 different texts"),
        (with_column("1996-11-05", "1997-01-02"), {"columns": "c"}, "'c' holds '1996-11-05'"),
        (with_column("1", "2", "", "", ""), {}, "Most of it is blank"),
        ("price\n1\n2\n3\n", {}, "two or more columns"),
        (with_column("0", "1", "many"), {}, "'c' holds 'many'"),
        (CLEAN + '1,2,"open\n' + "x" * 140_000, {}, "quotation mark that is never closed"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_fault_gets_one_line_that_names_it(refusal, content, parameters, words):
    assert words in refusal(content, **parameters)


def test_all_bad_columns_are_named_at_once(refusal):
    table = TABLE.assign(day=["1", "two"] * 30, who=["01", "02"] * 30)
    message = refusal(with_cell("price", "?", table=table))
    assert all(f"'{name}' holds" in message for name in ("price", "day", "who"))


@pytest.mark.parametrize("cell", ["03.01.2021", "165.1", "1.2345", "0.123", "1234.567"])
def test_a_thousands_mark_must_stand_between_thousands(refusal, cell):
    content = GERMAN.replace(GERMAN.splitlines()[8].split(";")[0], cell, 1)
    assert f"'area' holds '{cell}' on line" in refusal(content, decimal=",", thousands=".")


@pytest.mark.parametrize(
    "cells, categorical, labels",
    [
        (["3.1", "3.10", "3.2"], "c", ["3.1", "3.10", "3.2"]),
        (["10", "2", "007"], "c", ["2", "007", "10"]),
        (["Diploma", "Degree", "9th grade"], None, ["9th grade", "Degree", "Diploma"]),
        (["4th", "5th", "6th"], None, ["4th", "5th", "6th"]),
        (["18-24", "25-64", "65+"], None, ["18-24", "25-64", "65+"]),
        (["1 - poor", "2 - good"], None, ["1 - poor", "2 - good"]),
        (["Group 1", "Group 2"], None, ["Group 1", "Group 2"]),
        (["Orl\u00e9ans", "Orle\u0301ans", "Paris"], None, ["Orléans", "Paris"]),
        (["true", "FALSE", "True"], None, ["FALSE", "true"]),
        (["4WD", "FWD"], None, ["4WD", "FWD"]),
        (["2WD", "4WD", "AWD"], None, ["2WD", "4WD", "AWD"]),
        (["3G", "4G", "5G"], None, ["3G", "4G", "5G"]),
        (["F", "M", "F", "M", "f", "m"], None, ["F", "M"]),
        (["1A", "1B", "2C"], None, ["1A", "1B", "2C"]),
        (["Yes", "no"], None, ["no", "Yes"]),
    ],
)
def test_categories_keep_their_spelling(read, cells, categorical, labels):
    design = read(with_column(*cells), columns="c", categorical=categorical)
    assert design.columns[0].labels == labels
    assert design.X.columns.tolist() == [f"c = {label}" for label in labels[1:]]
    spelt = [unicodedata.normalize("NFC", cell).lower() for cell in np.resize(cells, 60)]
    assert design.X.iloc[:, -1].tolist() == [cell == labels[-1].lower() for cell in spelt]


@pytest.mark.parametrize("column", TABLE)
@pytest.mark.parametrize(
    "cell, given",
    [("", None), (" NA ", "NA"), ("?", "?,-"), ("-999.0", -999), ("NaN", float("nan"))]
    + [("#DIV/0!", None), ("#WERT!", None), (".", None), ("..", None), (r"\N", None)],
)
def test_rows_with_missing_values_are_counted(read, column, cell, given):
    design = read(with_cell(column, cell), na_values=given)
    assert_clean(design, TABLE.index.drop(7))
    assert (
        f"1 row of 60 for missing values or errors: 1 in {column!r}. See line 9." in design.notes[1]
    )


@pytest.mark.parametrize(
    "rows",
    [
        {"Total": NUMBERS.sum(), "Average": NUMBERS.mean()},
        {"Mittel": NUMBERS.mean().round(1), "Summe": NUMBERS.sum()},
        {"": NUMBERS.mean().round(2)},
        {"Summe": NUMBERS.sum()[["price"]], "Mittel": NUMBERS.mean()},
        {"Total": NUMBERS.sum(), "Median": NUMBERS.median()},
    ],
    ids=lambda rows: " ".join(rows),
)
def test_summary_rows_are_left_out_though_their_label_is_dropped(read, rows):
    table = pd.concat([NUMBERS.rename(index="h{}".format), pd.DataFrame(rows).T])
    design = read(saved(table, index=True, index_label="house"), drop="house")
    np.testing.assert_array_equal(design.target.values, TABLE["price"])
    assert "62" in design.notes[1] and "totals or averages" in design.notes[1]


@pytest.mark.parametrize(
    "rows, skiprows",
    [
        ({"Median": NUMBERS.median()}, "[61]"),
        ({"North Total": NUMBERS.max()}, "[61]"),
        ({"Summe": NUMBERS.sum(), "Höchstwert": NUMBERS.max()}, "[62]"),
    ],
)
def test_a_row_that_only_looks_like_a_summary_is_refused(read, refusal, rows, skiprows):
    table = pd.concat([NUMBERS.rename(index="h{}".format), pd.DataFrame(rows).T])
    content = saved(table, index=True)
    assert f"set skiprows={skiprows}. To fit every row, set totals='keep'" in refusal(content)
    np.testing.assert_array_equal(read(content, skiprows=skiprows).target.values, TABLE["price"])
    np.testing.assert_array_equal(read(content, totals="keep").target.values, table["price"])


def test_the_skiprows_of_a_refusal_names_every_doubtful_row(read, refusal):
    table = pd.DataFrame({"kind": ["a", "Total"] * 120, "price": rng.random(240), "x": range(240)})
    skiprows = refusal(saved(table)).partition("skiprows=")[2].partition(".")[0]
    assert read(saved(table), skiprows=skiprows).X["x"].tolist() == [*range(0, 240, 2)]


@pytest.mark.parametrize("columns", [["fmde", "physlm", "hlthg"], ["lpi", "idp", "hlthf"]])
def test_a_value_that_repeats_among_zeros_is_no_total(read, columns):
    table = sm.datasets.randhie.load_pandas().data[columns].head(300)
    assert len(read(saved(table), target=columns[0]).lines) == 300


def test_ordinary_last_rows_are_not_taken_for_totals(read):
    rng = np.random.default_rng(1)
    draws = [rng.normal, rng.lognormal, rng.poisson, lambda size: rng.integers(2, size=size)]
    draws.append(lambda size: rng.lognormal(3, 1, (size[0], 1)) * rng.lognormal(0, 0.02, size))
    for draw in draws * 8:
        cells = np.round(draw(size=(rng.integers(15, 60), rng.integers(2, 5))), rng.integers(3))
        table = pd.DataFrame(cells).add_prefix("x")
        assert len(read(saved(table), target="x0", sep=",", numeric=[*table]).lines) == len(table)
    graded = TABLE.copy()
    graded.insert(0, "grade", ["Good", "Average"] * 30)
    assert len(read(saved(graded)).lines) == 60


@pytest.mark.parametrize("last", [10, 39])
def test_stray_quotes_never_swallow_rows(read, refusal, monkeypatch, last):
    notes = {9: '"as is', last: '3/4"'}
    rows = [f"{row},{notes.get(i, 'ok')}" for i, row in enumerate(ROWS)]
    content = "\n".join([f"{HEADER},notes", *rows])
    assert_clean(read(content, drop="notes"))
    monkeypatch.setattr(_grid, "HEAD", 5)  # so that they come too late to decide the dialect
    assert "line 11 seems to hold whole rows" in refusal(content, drop="notes")


def test_a_line_break_in_a_cell_keeps_rows_and_line_numbers(read):
    design = read(with_cell("notes", "two\nlines", 0, TABLE.assign(notes="")), drop="notes")
    assert_clean(design)
    assert design.lines[:3].tolist() == [2, 4, 5]


@pytest.mark.parametrize("target", ["price", None, TABLE["price"][0], TABLE["price"][5]])
def test_a_file_without_a_header_is_refused(refusal, target):
    assert "seems to have no header" in refusal(saved(header=False), target=target)


def test_numbers_can_be_names(read):
    for names in ([2019, 2020, 2021], [0, 1, 2]):
        assert len(read(saved(NUMBERS.set_axis(names, axis=1)), target=names[2]).lines) == 60
    assert len(read(saved(NUMBERS.set_axis([5, 9, 7], axis=1)), target=7, skiprows=0).lines) == 60


@pytest.mark.parametrize(
    "name, given",
    [("2020_21", 202021), ("007", 7), ("1.50", 1.5), ("True", True), ("a, b", "a, b")]
    + [("PRICE", "price"), ("NaN", float("nan"))],
)
def test_a_target_is_found_whatever_papermill_makes_of_its_name(read, name, given):
    assert_clean(read(saved(TABLE.rename(columns={"price": name})), target=given))


def test_a_column_of_ticks_is_refused_until_its_blanks_have_a_meaning(read, refusal):
    assert "If a blank means no, list it in categorical" in refusal(with_column("x", ""))
    assert read(with_column("x", ""), categorical="c").X["c = x"].tolist() == [1, 0] * 30


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_is_read_as_it_stands(read, frame):
    columns = TABLE.to_dict("list")
    assert_clean(read(None, data=frame(columns)))
    columns |= {"area": [None, *columns["area"][1:]], "c": [1.092, 707.0, 2.5e-7] * 20}
    design = read(None, data=frame(columns), decimal=",")
    assert design.X["c"].tolist() == columns["c"][1:]


def test_a_frames_categories_stay_categories(read):
    frame = pd.DataFrame({5: TABLE["rooms"].astype("category"), 7: TABLE["price"]})
    assert read(None, data=frame, target=7).columns[0].labels == list("123456")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["anes96", "ccard", "committee", "engel", "grunfeld", "longley", "scotland", "star98"]
)
def test_real_tables_lose_no_row_and_raise_no_doubt(read, name):
    table = getattr(sm.datasets, name).load_pandas().data
    design = read(saved(table), target=table.columns[0])
    np.testing.assert_array_equal(design.target.values, table.iloc[:, 0])
    assert len(design.columns) == table.shape[1] - 1


def test_nothing_is_left_out_or_renamed_without_a_note(read):
    table = TABLE.assign(notes="", wave="first", x=TABLE["area"] ** 2).rename(columns={"x": "area"})
    notes = " ".join(read(f"Title\n{saved(table, index=True)}\nEnd\n").notes)
    for words in ("'Title'", "'Unnamed: 0'", "'notes'", "'wave'", "'area.1'", "line 64"):
        assert words in notes


def test_any_mixture_of_habits_gives_the_table_back(read):
    rng = np.random.default_rng(2)
    words = ["a, b", "c; d", 'say "so"', "it's", "x|y", "'s-Gravenhage", "5' 3\" tall", "p q r"]
    for _ in range(40):
        n, sep, decimal = rng.integers(8, 40), rng.choice(list(",;\t|")), rng.choice(list(".,"))
        table = TABLE.head(n).assign(notes=rng.choice(words, n))
        table = table[rng.permutation(table.columns)]
        title = rng.choice(["", "Houses, 1996\n\n", "# a; b\n", f"Sales{sep * 4}\n"])
        body = saved(table, sep=str(sep), decimal=str(decimal), quoting=int(rng.integers(3)))
        design = read(title + body, columns="area,rooms")
        np.testing.assert_array_equal(np.c_[design.X, design.target.values], NUMBERS.head(n))


def test_the_limits_are_refused(read, refusal, monkeypatch):
    assert "characters in a line" in refusal(gzip.compress(b"x" * 2 * 10**6), name="t.gz")
    assert "past the limit" in refusal(gzip.compress(CLEAN.encode() + b"\n" * 10**7), name="t.gz")
    many = pd.DataFrame({"price": np.arange(1100) ** 2, "code": np.arange(1100)})
    assert "'code' has most" in refusal(saved(many), categorical="code")
    monkeypatch.setattr(_table, "MAX_CELLS", 200)
    assert "past the limit of 200 cells" in refusal(CLEAN)
    assert len(read(CLEAN, columns="area").lines) == 60
    monkeypatch.setattr(_grid, "HEAD", 5)
    monkeypatch.setattr(_grid, "MAX_BYTES", 500)
    assert "limit of 500 bytes" in refusal(gzip.compress(CLEAN.encode()), name="t.gz")
    assert "limit of 500 bytes" in refusal(CLEAN, nrows=40)
    assert len(read(CLEAN, nrows=12).lines) == 12
