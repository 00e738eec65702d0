import csv
import io
from html.parser import HTMLParser

import pytest
from statsmodels.iolib.summary import Summary

from semiparsim.reporting.summary import TextSummary, format_number

NAMES = ["<b>x</b> & y", "a,b", 'say "hi"', "=1+1", "-x", " @sum", "$5_$6", r"\emph{x}^~%#", "[1]", "é"]


@pytest.fixture
def summary():
    rows = [[name, "-1.500e-09"] for name in NAMES]
    return TextSummary(
        "<i>T</i>", [("Outcome", "=y<1"), ("n", "5"), ("p", "3")], ["", "coef"], rows, ["+<u>_"]
    )


def test_it_is_a_statsmodels_summary_that_notebooks_display(summary):
    assert isinstance(summary, Summary)
    assert summary._repr_html_() == summary.as_html()
    assert all(name in str(summary) for name in NAMES)
    assert summary.tables[1].data[1] == [NAMES[0], "-1.500e-09"]


def test_html_keeps_names_as_text(summary):
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(summary.as_html())
    assert tags == {"table", "caption", "tr", "th", "td", "p", "span"}
    assert all(text in "".join(texts) for text in [*NAMES, "<i>T</i>", "=y<1", "+<u>_"])


def test_csv_keeps_its_shape_and_runs_no_formula(summary):
    rows = list(csv.reader(io.StringIO(summary.as_csv())))
    table = [row for row in rows if len(row) == 2][1:]
    assert [name.removeprefix("'") for name, _ in table] == NAMES
    assert {value for _, value in table} == {"-1.500e-09"}
    risky = {cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))}
    assert risky == {"-1.500e-09"}


def test_latex_escapes_every_special_character(summary):
    latex = summary.as_latex()
    assert r"\textbackslash{}emph\{x\}\textasciicircum{}\textasciitilde{}\%\# &" in latex
    assert r"\$5\_\$6 &" in latex
    assert "\n{[}1{]} &" in latex
    assert "<" not in latex


def test_a_line_break_in_a_name_stays_on_its_row():
    assert "a b" in str(TextSummary("T", [("n", "1")], ["", "coef"], [["a\nb", "1"]]))


@pytest.mark.parametrize("value", [0, 1e-150, -3.2e-4, 0.0123, -12.5, 98765.4321, -9999999.0, 1e150])
def test_numbers_are_short_and_keep_their_leading_digits(value):
    assert len(format_number(value)) <= 11
    assert float(format_number(value)) == pytest.approx(value, rel=0.005, abs=0)


def test_each_table_exports_as_safely_as_the_summary(summary):
    for table in summary.tables:
        assert table._repr_html_() in summary.as_html()
        assert table.as_csv() in summary.as_csv()
        assert table.as_latex_tabular(center=False) in summary.as_latex()
