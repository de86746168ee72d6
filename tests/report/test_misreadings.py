"""Files that are easy to misread: each gives the right numbers, or a refusal with both readings."""

import re

import numpy as np
import pandas as pd
import pytest

from sgdlib.report import Report

FULL_WIDTH = str.maketrans("0123456789.", "０１２３４５６７８９．")


def saved(table, **options):
    return table.to_csv(index=False, **options)


def test_a_german_file_gives_the_right_report_and_says_how_it_was_read(houses, tmp_path):
    table = houses.assign(price=houses["price"].map("{:.2f} €".format).str.replace(".", ","))
    text = "Häuser in München\n" + saved(table, sep=";", decimal=",")
    (tmp_path / "t.csv").write_bytes(text.encode("cp1252"))
    report = Report(data=tmp_path / "t.csv", target="price")
    summary = repr(report.summary)
    assert "size | 2.988 |" in summary and "age | −1.991 |" in summary
    assert "separated by semicolons. Skipped 1 line above the header, from 'Häuser" in summary
    assert "numbers in €: '160,00 €' is 160" in repr(report.contents)


@pytest.mark.parametrize("sep", ";,\t")
def test_thousands_points_are_settled_by_a_decimal_comma_or_refused(
    houses, read, refusal, assert_holds, sep
):
    truth = houses.assign(size=houses["size"] * 14)
    table = truth.assign(size=truth["size"].map("{:,.0f}".format).str.replace(",", "."))
    assert_holds(read(saved(table, sep=sep, decimal=",")), truth)
    truth["price"] = table["price"] = (2 * truth["price"]).astype(int)
    message = refusal(saved(table, sep=sep))
    assert "'1.001' on line 5. That is 1.001 with decimal='.', or 1001 with decimal=','" in message
    assert_holds(read(saved(table, sep=sep), decimal=","), truth)
    assert read(saved(table, sep=sep), decimal=".").X["size"][3] == 1.001


@pytest.mark.parametrize(
    "cells, other, sep, first",
    [
        (["1.234", "5.678"], "1", ",", 1.234),
        (["1.234", "5.678"], "1.5", ";", 1.234),
        (["1.234", "5.678"], "1", ";", None),
        (["1.234", "707"], "1.5", ",", 1.234),
        (["1.234", "707"], "1.5", ";", None),
        (["1.234", "0.678"], "1", ";", 1.234),
        (["1,234", "5,678"], "1.5", "\t", 1234),
        (["1,234", "5,678"], "1,5", ",", 1.234),
        (["1,234", "5,678"], "1", ",", None),
        (["1,234", "707"], "1", ",", 1234),
        (["1,234", "707"], "1", ";", None),
        (["$1,234", "$5,678"], "1", ",", 1234),
    ],
)
def test_three_digits_after_a_mark_need_evidence(read, refusal, cells, other, sep, first):
    content = saved(pd.DataFrame({"x": cells * 5, "z": other, "price": range(10)}), sep=sep)
    if first:
        assert read(content, drop="z").X["x"][0] == first
    else:
        assert "Set one." in refusal(content, drop="z")


@pytest.mark.parametrize(
    "cells, values",
    [
        (["$16,000.00", "-$5.50", "$ (1,200.00)", "0"], [16000, -5.5, -1200, 0]),
        (["12 %", "7%", "−3 %"], [12, 7, -3]),
        (["(1,200)", "300", "2,500"], [-1200, 300, 2500]),
        (["5-", "7", "12.5-"], [-5, 7, -12.5]),
        (["12,-", "7,50", "1.200,--"], [12, 7.5, 1200]),
        (["12.5".translate(FULL_WIDTH), "7"], [12.5, 7]),
        (["١٢٫٥", "٧"], [12.5, 7]),
        (["1,23,456.5", "7"], [123456.5, 7]),
        (["CHF 1'200.50", "CHF 7"], [1200.5, 7]),
        (["12 m²", "7.5 m²"], [12, 7.5]),
        (["850 sq ft", "1,200 sq ft"], [850, 1200]),
        (["$850/mo", "$1,200/mo"], [850, 1200]),
        (["PLN 850", "PLN 12"], [850, 12]),
        ([" $5.50 ", " $-   ", " $(2.00)"], [5.5, 0, -2]),
        (["5,50 €", " -   € "], [5.5, 0]),
        (["1,5E+03", "2,5E-01"], [1500, 0.25]),
    ],
)
def test_numbers_are_read_as_they_are_written(houses, read, cells, values):
    design = read(saved(houses.assign(c=np.resize(cells, 40))))
    assert design.X["c"].tolist() == np.resize(values, 40).tolist()


@pytest.mark.parametrize("codes", [[-200], [-1], [999], [-99.9], [9998, 9999], [888], [1000]])
def test_a_code_for_missing_values_is_refused(houses, read, refusal, assert_holds, codes):
    table, is_coded = houses.astype(float), houses.index % 7 == 0
    table.loc[is_coded, "age"] = np.resize(codes, 6)
    message = refusal(saved(table))
    assert f"'age' holds '{float(codes[0])}' on line 2" in message and "in numeric" in message
    na_values = re.search("na_values='(.*?)'", message)[1]
    assert_holds(read(saved(table), na_values=na_values), houses[~is_coded])
    assert_holds(read(saved(table), numeric="age"), table)


@pytest.mark.parametrize("values", [[1, 10, 100, 1000], [-1, 0, 1, 2], [-1, 1], [0, 0, 40, 45, 50]])
def test_values_that_merely_recur_are_no_codes(houses, read, assert_holds, values):
    table = houses.assign(age=np.resize(values, 40))
    assert_holds(read(saved(table)), table)


@pytest.mark.parametrize("sizes", [[10, 10, 10, 10], [1, 17, 2, 1, 19], [37, 3]])
@pytest.mark.parametrize("layout", ["below", "above", "with a grand total", "means"])
def test_subtotals_are_known_by_their_arithmetic(houses, read, assert_holds, sizes, layout):
    parts = []
    for _, group in houses.groupby(np.repeat(range(len(sizes)), sizes)):
        summary = group.mean().round(2) if layout == "means" else group.sum()
        pair = [group.assign(kind="Haus"), summary.to_frame().T.assign(kind="Insgesamt")]
        parts += pair[::-1] if layout == "above" else pair
    if layout == "with a grand total":
        parts.append(houses.sum().to_frame().T.assign(kind="Alle"))
    design = read(saved(pd.concat(parts), sep=";", decimal=","))
    assert_holds(design, houses)
    assert "totals or averages" in design.notes[1]


def test_a_total_is_known_though_its_target_is_a_rate(houses, read, assert_holds):
    table = pd.concat([houses, houses.sum().to_frame().T])
    table["price"] /= table["age"]
    assert_holds(read(saved(table)), table[:40])


def test_a_totals_label_may_stand_in_a_column_of_numbers(houses, read, assert_holds):
    assert_holds(read(f"{saved(houses)}合計,,{houses['price'].sum()}\n"), houses)


def test_na_is_a_category_among_words_but_missing_in_the_target(houses, read):
    design = read(saved(houses.assign(region=np.resize(["EU", "NA", "AS"], 40))))
    assert design.columns[-1].counts() == {"AS": 13, "EU": 14, "NA": 13}
    design = read(saved(houses.assign(region=np.resize(["Europe", "NA", "Asia"], 40))))
    assert design.columns[-1].counts() == {"Asia": 13, "Europe": 14, "NA": 13}
    design = read(saved(houses.assign(price=np.resize(["YES", "NA", "NO"], 40))))
    assert design.target.counts() == {"NO": 13, "YES": 14}


def test_letter_case_counts_in_a_column_listed_in_categorical(houses, read):
    content = saved(houses.assign(gene=np.resize(["AA", "Aa", "aa"], 40)))
    assert read(content, categorical="gene").columns[-1].counts() == {"AA": 14, "Aa": 13, "aa": 13}


def test_empty_cells_between_single_spaces_are_missing(houses, read, assert_holds):
    table = houses.assign(age=houses["age"].mask(houses.index % 7 == 0))
    content = saved(table.assign(extra=houses.index**2), sep=" ")
    assert_holds(read(content, drop="extra"), table.dropna())


def test_the_event_is_named_above_the_coefficients(houses):
    report = Report(data=houses.assign(price=np.resize(["ja", "nein", "ja"], 40)), target="price")
    assert "the chance that 'price' is 'nein'" in repr(report.summary).partition("Estimate")[0]


def test_a_leading_zero_is_refused_until_the_column_has_a_type(houses, read, refusal):
    content = saved(houses.assign(zip=["02134", "10001"] * 20))
    assert re.search("'02134' on line 2.*categorical.*numeric", refusal(content))
    assert read(content, categorical="zip").columns[-1].labels == ["02134", "10001"]
    assert read(content, numeric="zip").X["zip"][0] == 2134


@pytest.mark.parametrize(
    "encoding, towns",
    [
        ("cp1252", ["Köln", "München"]),
        ("cp1250", ["Kraków", "Łódź"]),
        ("cp1251", ["Казань", "Москва"]),
        ("gb18030", ["上海", "北京"]),
        ("utf-16", ["דימונה", "חיפה"]),
    ],
)
def test_labels_survive_their_encoding(houses, read, encoding, towns):
    assert read(saved(houses.assign(town=towns * 20)).encode(encoding)).columns[-1].labels == towns


def test_pounds_are_read_from_a_windows_file(houses, read, assert_holds):
    table = houses.assign(price=houses["price"].map("£{:.2f}".format))
    assert_holds(read(saved(table).encode("cp1252")), houses)
