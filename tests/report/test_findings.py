"""What the report says of a table, against statsmodels and against faults that were planted."""

import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor

from sgdlib.report import Report, TableError, _figures
from sgdlib.report.__main__ import main
from sgdlib.report._text import rounded, significant
from tools.chapters import ROOT

rng = np.random.default_rng(0)
HOUSES = pd.DataFrame({"area": rng.normal(110, 20, 200).round(1), "age": rng.integers(0, 80, 200)})
HOUSES["price"] = (3000 * HOUSES["area"] - 500 * HOUSES["age"] + rng.normal(0, 3e4, 200)).round()
SOLD = HOUSES.assign(price=(HOUSES["price"] > HOUSES["price"].median()).astype(int))


@pytest.fixture
def report(tmp_path, monkeypatch):
    # Drawing takes most of the time. The tests of the command draw in earnest.
    monkeypatch.setattr(_figures, "_png", lambda ax: "data:,")

    def report(table, target="price", **parameters):
        table.to_csv(tmp_path / "table.csv", index=False)
        return Report(data=tmp_path / "table.csv", target=target, **parameters)

    return report


def reference(table, model=sm.OLS, **options):
    X = sm.add_constant(table.drop(columns="price"))
    return model(table["price"], X).fit(cov_type="HC0", **options)


def figures(text):
    return [float(x) for x in re.findall(r"-?[\d.]*\d", text.replace(",", "").replace("−", "-"))]


@pytest.mark.parametrize("table, model", [(HOUSES, sm.OLS), (SOLD, sm.Logit)])
def test_the_printed_coefficients_and_intervals_are_those_of_the_fit(report, table, model):
    made, truth = report(table), reference(table, model)
    lines = [line for line in repr(made.summary).splitlines() if " | " in line][1:4]
    assert [line.split(" | ")[0] for line in lines] == ["intercept", "area", "age"]
    expected = np.c_[truth.params, made.result.bse, made.result.conf_int()]
    assert (0.22 * truth.bse.values > abs([figures(line) for line in lines] - expected).T).all()
    assert made.verdict == "The fit converged, and no diagnostic raises a doubt."


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-1, 1), ("<=50K", ">50K")])
def test_any_two_labels_give_the_logistic_fit(report, labels):
    made = report(SOLD.assign(price=[labels[i] for i in SOLD["price"]]))
    np.testing.assert_allclose(made.exact, reference(SOLD, sm.Logit).params, rtol=1e-7)
    assert f"the chance that 'price' is '{labels[1]}'" in repr(made.summary)


def test_a_typing_error_is_named_in_the_verdict(report):
    table = HOUSES.copy()
    table.loc[17, "area"] = 11000
    made = report(table)
    found = re.search(r"Without line 19 \(area = 11000\).*'area' would go (.*)", repr(made.summary))
    truth = [reference(rows).params["area"] for rows in (table, table.drop(17))]
    np.testing.assert_allclose(figures(found[1]), truth, atol=0.2 * made.result.bse["area"])


def test_rows_that_hide_from_leaving_one_out_are_named(report):
    table = HOUSES.assign(pool=(HOUSES.index == 3).astype(int))
    assert "are like line 5" in repr(report(table).summary)
    table = HOUSES.copy()
    table.loc[[17, 40], ["area", "price"]] = 11000, 330_000
    assert "are like lines 19 and 42" in repr(report(table, numeric="area").summary)
    table = SOLD.copy()  # so far on the right side that its gradient is nil
    table.loc[row := SOLD["price"].idxmax(), "area"] = 1e9
    assert f"line {row + 2}" in repr(report(table, max_steps=5000).summary)


@pytest.mark.parametrize("parameters", [{}, {"columns": "kind"}])
@pytest.mark.parametrize("lone", ["barn", "villa"])  # the base of the comparison, or not
def test_a_category_of_one_is_shown_to_have_no_interval(report, lone, parameters):
    made = report(HOUSES.assign(kind=["flat"] * 199 + [lone]), **parameters)
    assert re.search(r"kind = \w+ \| [^|]+ \| ∞ \| none exists", repr(made.summary))
    assert "No interval exists for" in repr(made.summary)
    assert made.verdict.startswith("The fit converged, with")
    assert not re.search(r"\b(nan|inf)\b", re.sub('src=".*?"', "", made.html()))


def test_the_logistic_shifts_are_near_those_of_a_refit(report):
    line, *_, shift = figures(repr(report(SOLD).influence).splitlines()[-5])
    truth, without = (reference(rows, sm.Logit) for rows in (SOLD, SOLD.drop(int(line) - 2)))
    assert shift == pytest.approx((abs(without.params - truth.params) / truth.bse)[1:].max(), 0.2)


def test_the_columns_behind_collinearity_are_named(report):
    table = HOUSES.assign(feet=(10.76 * HOUSES["area"]).round(-1))
    text = repr(report(table).overlap)
    assert "'area' and 'feet' overlap" in text and "'age'" not in text
    truth = variance_inflation_factor(sm.add_constant(table.drop(columns="price")).values, 1)
    assert figures(text)[-1] == pytest.approx(truth, 0.05)
    with pytest.raises(TableError, match="columns 'area', 'feet' of the table are linearly"):
        report(HOUSES.assign(feet=10.76 * HOUSES["area"]))


def test_the_column_behind_separation_is_named(report):
    table = SOLD.assign(y=HOUSES["price"])
    with pytest.raises(TableError, match="plane in 'y' separates the two classes of 'price'"):
        report(table)
    made = report(table.assign(y=table["y"] / 1e4), l2=0.01)
    assert "separated, wholly or in part, by 'y'." in repr(made.summary)
    blurred = (HOUSES["price"] + np.random.default_rng(1).normal(0, 8e3, 200)).round()
    assert "nearly separated, chiefly by 'y'." in repr(report(SOLD.assign(y=blurred)).summary)


@pytest.mark.parametrize(
    "table, parameters, words",
    [
        (HOUSES.assign(price=HOUSES["price"] + 500 * (HOUSES["area"] - 80) ** 2), {}, "systematic"),
        (HOUSES.assign(price=HOUSES["price"] + 9e4 * np.sin(HOUSES.index / 9)), {}, "independent"),
        (HOUSES.head(12), {}, "12 rows for 3 coefficients"),
        (HOUSES.assign(kind=["flat"] * 197 + ["barn"] * 3), {}, "fewer than 5 rows are 'barn'"),
        (HOUSES.assign(id=HOUSES.index), {}, "'id' rises by 1"),
        (HOUSES.assign(age=HOUSES["age"].mask(HOUSES.index < 50)), {}, "25.0% of the rows have"),
        (HOUSES.assign(price=2 * HOUSES["area"]), {}, "as good as zero"),
        (SOLD, {"max_steps": 50}, "NOT converged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_fault_reaches_the_verdict(report, table, parameters, words):
    assert words in repr(report(table, **parameters).summary)


def test_a_file_sorted_by_its_target_raises_no_false_alarm(report):
    assert "no diagnostic raises" in report(HOUSES.sort_values("price")).verdict


def test_the_page_stands_alone_and_keeps_names_as_text(report):
    name, label = r"<b>$\oops_$", "<i>'a' & b</i>"
    table = HOUSES.rename(columns={"price": name, "age": "const"}).assign(kind=[label, "c"] * 100)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(report(table, target=name).html())
    assert not {"b", "i", "script", "link", "a"} & {tag for tag, _ in tags}
    images = [attributes for tag, attributes in tags if tag == "img"]
    assert images and all(each["src"].startswith("data:") and each["alt"] for each in images)
    assert name in texts and "const" in texts and label in "".join(texts)
    assert not re.search("survey|voter|anes96|table.csv/", "".join(texts))


@pytest.mark.parametrize(
    "value, place, text",
    [
        (3003.26, 0, "3,003"),
        (-732, 2, "−700"),
        (-0.012345, -4, "−0.0123"),
        (1.23456e-9, -12, "0.000000001235"),
        (-0.0004, -2, "0.00"),
    ],
)
def test_a_number_is_rounded_in_one_notation(value, place, text):
    assert rounded(value, place) == text


def test_zeros_are_dropped_only_from_decimals():
    assert [significant(x, 3) for x in (120, 2.5, 0, 123456)] == ["120", "2.5", "0", "123,000"]


def test_the_digits_shown_are_the_exact_ones_whatever_the_seed(report):
    truth = reference(HOUSES).params
    tables = [repr(report(HOUSES, seed=seed).summary).split("Effect\n")[1] for seed in range(3)]
    rows = [[line.split(" | ")[:4] for line in table.splitlines()[:3]] for table in tables]
    assert rows[0] == rows[1] == rows[2]
    # The standard errors are about 12,000, 110 and 90.
    expected = [round(value, digits) for value, digits in zip(truth, (-3, -1, -1))]
    assert [figures(row[1])[0] for row in rows[0]] == expected


def test_right_to_left_names_are_isolated_and_long_ones_are_whole(report):
    long = "How satisfied are you with the way in which the council deals with "
    table = HOUSES.set_axis([long + "roads", long + "parks", "מחיר"], axis=1)
    made = report(table.assign(עיר=["חיפה"] * 61 + ["دبي\u202e"] * 139), target="מחיר")
    body = made.html().partition("<body>")[2]
    assert "<bdi>חיפה</bdi> (61)" in body and "<bdi>עיר</bdi> = <bdi>دبي</bdi>" in body
    assert not re.search("[\u0590-\u06ff\u202e]", re.sub("<bdi>[^<\u202e]*</bdi>", "", body))
    assert f"{long}roads |" in repr(made.summary) and f"{long}parks |" in repr(made.summary)


def test_a_refusal_leaves_the_earlier_report_in_place(tmp_path):
    HOUSES.to_csv(data := tmp_path / "table.csv", index=False)
    arguments = [f"data={data}", f"out={tmp_path / 'r.html'}", "target=price"]
    main([*arguments, "DROP=age", "l2=0.5", "seed=3", "max_steps=1e6"])
    earlier = (tmp_path / "r.html").read_text("utf8")
    assert earlier.count("data:image/png;base64,iVBOR") >= 2
    assert "on 1 column of table.csv" in earlier and "l2 = 0.5" in earlier
    for fault in ("dorp=age", "target=cost", f"out={data}"):
        with pytest.raises(TableError):
            main([*arguments, fault])
    assert (tmp_path / "r.html").read_text("utf8") == earlier
    assert {path.name for path in tmp_path.iterdir()} == {"table.csv", "r.html"}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs make and symlinks")
def test_make_passes_parameters_as_they_were_typed(tmp_path):
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "sgdlib").symlink_to(ROOT / "sgdlib")
    name = "buyer's cost $(US)"
    HOUSES.rename(columns={"price": name}).to_csv(tmp_path / "my table.csv", index=False)

    def make(*more):
        command = ["make", "-f", ROOT / "Makefile", "-o", ".venv/.installed", "report"]
        command += ["DATA=my table.csv", f"TARGET={name}", *more]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert (done := make("COLUMNS=area")).returncode == 0, done.stderr
    assert "cost $(US)&#39; on 1 column" in (tmp_path / "report.html").read_text("utf8")
    refused = make("DORP=age")
    (line,) = [line for line in refused.stderr.splitlines() if not line.startswith("make")]
    assert refused.returncode and line.startswith("Refused: Unknown parameter 'dorp'")
