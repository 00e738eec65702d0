"""A statsmodels summary whose exports keep names as text."""

import csv
import io
import textwrap
from collections.abc import Callable, Sequence
from itertools import zip_longest

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from semiparsim.reporting.escaping import for_html, for_latex, for_spreadsheet, one_line

Cells = list[list[str]]

_WIDTH = 78
_NUMBER_WIDTH = 10


def format_number(value: float, decimals: int = 4) -> str:
    """`value` in about ten characters, with an exponent where decimals would hide or swamp it."""
    if value != 0 and not 10.0 ** (1 - decimals) <= abs(value) < 1e7:
        return f"{value:.3e}"
    return f"{value:.{decimals if abs(value) < 1e4 else 1}f}"


class TextSummary(Summary):
    """A block of facts, a table and notes, as text, HTML, LaTeX or CSV.

    Parameters
    ----------
    title : str
        The heading.
    facts : sequence of (str, str)
        Labels and values. The first half forms the left column of the block.
    header : sequence of str
        The table's column headings, one for the names included.
    rows : sequence of sequence of str
        The table's cells; each row starts with a name.
    notes : sequence of str
        Paragraphs below the table.

    Attributes
    ----------
    tables : list of SimpleTable
        The facts and the table, unescaped, as in statsmodels. Export through the summary's own methods.
    """

    def __init__(
        self,
        title: str,
        facts: Sequence[tuple[str, str]],
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__()
        labelled = [(f"{label}:", value) for label, value in facts]
        half = (len(labelled) + 1) // 2
        pairs = zip_longest(labelled[:half], labelled[half:], fillvalue=("", ""))
        block = _each(one_line, [[*left, *right] for left, right in pairs])
        self.tables = [
            SimpleTable(block, title=one_line(title)),
            SimpleTable(_each(one_line, [header, *rows])),
        ]
        if notes:
            self.add_extra_txt([one_line(note) for note in notes])

    def as_text(self) -> str:
        """The summary as aligned plain text."""
        facts, table = self._cells(str)
        table = [[name, *(cell.rjust(_NUMBER_WIDTH - 1) for cell in cells)] for name, *cells in table]
        facts = [[left, value, f" {right}", other] for left, value, right, other in facts]
        width = max(_WIDTH, *(sum(_widths(cells)) for cells in (facts, table)))
        header, *rows = _align(table, width, left=[0])
        lines = [self._title.center(width).rstrip(), "=" * width, *_align(facts, width, left=[0, 2])]
        lines += ["=" * width, header, "-" * width, *rows, "=" * width]
        lines += [textwrap.fill(note, width, subsequent_indent="  ") for note in self._notes]
        return "\n".join(lines)

    def as_html(self) -> str:
        """The summary as two HTML tables and a paragraph for each note."""
        facts, (header, *rows) = self._cells(for_html)
        lines = ['<table class="simpletable">', f"<caption>{for_html(self._title)}</caption>"]
        lines += [_html_row(row, headings=[0, 2]) for row in facts]
        lines += ["</table>", '<table class="simpletable">', _html_row(header, range(len(header)))]
        lines += [_html_row(row, headings=[0]) for row in rows]
        return "\n".join([*lines, "</table>", *(f"<p>{for_html(note)}</p>" for note in self._notes)])

    def as_latex(self) -> str:
        """The summary as two LaTeX tables, which need the booktabs package."""
        facts, table = self._cells(for_latex)
        header, *rows = map(_latex_row, table)
        lines = [r"\begin{center}", rf"\textbf{{{for_latex(self._title)}}}", ""]
        lines += _tabular("lrlr", [_latex_row(row) for row in facts])
        lines += _tabular("l" + "r" * (len(table[0]) - 1), [header, r"\midrule", *rows])
        return "\n".join([*lines, r"\end{center}", *(f"\n{for_latex(note)}" for note in self._notes)])

    def as_csv(self) -> str:
        """The summary as CSV. Text that a spreadsheet would run as a formula starts with an apostrophe."""
        facts, table = self._cells(str)
        rows = [[self._title], *facts, [], *table, [], *([note] for note in self._notes)]
        out = io.StringIO()
        # Quotes also protect names from spreadsheets that split at semicolons.
        csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(_each(for_spreadsheet, rows))
        return out.getvalue()

    @property
    def _title(self) -> str:
        return self.tables[0].title

    @property
    def _notes(self) -> list[str]:
        return self.extra_txt.split("\n") if self.extra_txt else []

    def _cells(self, escape: Callable[[str], str]) -> list[Cells]:
        return [_each(escape, table.data) for table in self.tables]


def _each(function: Callable[[str], str], rows: Sequence[Sequence[str]]) -> Cells:
    return [[function(cell) for cell in row] for row in rows]


def _widths(cells: Cells) -> list[int]:
    """Each column's width, with a space before all but the first."""
    return [max(map(len, column)) + (place > 0) for place, column in enumerate(zip(*cells, strict=True))]


def _align(cells: Cells, width: int, left: Sequence[int]) -> list[str]:
    """Lines of `width` characters. The right-aligned columns share the spare room."""
    widths = _widths(cells)
    right = [place for place in range(len(widths)) if place not in left]
    for extra in range(width - sum(widths)):
        widths[right[extra % len(right)]] += 1
    template = "".join(
        f"{{:>{size}}}" if place in right else " " * (place > 0) + f"{{:<{size - (place > 0)}}}"
        for place, size in enumerate(widths)
    )
    return [template.format(*row).rstrip() for row in cells]


def _html_row(row: Sequence[str], headings: Sequence[int]) -> str:
    tags = ["th" if place in headings else "td" for place in range(len(row))]
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for tag, cell in zip(tags, row, strict=True)) + "</tr>"


def _latex_row(row: Sequence[str]) -> str:
    return " & ".join(row) + r" \\"


def _tabular(columns: str, lines: list[str]) -> list[str]:
    return [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", *lines, r"\bottomrule", r"\end{tabular}", ""]
