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


class TextTable(SimpleTable):
    """One table of a summary. Its first row is a header, unless it is a block of labelled facts."""

    def __init__(self, cells: Sequence[Sequence[str]], title: str = "", *, is_facts: bool = False) -> None:
        super().__init__(_each(one_line, cells), title=one_line(title))
        self._is_facts = is_facts

    def as_html(self) -> str:
        """The table as HTML."""
        first, *rows = _each(for_html, self.data)
        headings = [0, 2] if self._is_facts else [0]
        lines = [
            '<table class="simpletable">',
            *[f"<caption>{for_html(self.title)}</caption>"] * bool(self.title),
        ]
        lines.append(_html_row(first, headings if self._is_facts else range(len(first))))
        return "\n".join([*lines, *(_html_row(row, headings) for row in rows), "</table>"])

    def as_latex_tabular(self, center: bool = True) -> str:
        """The table as LaTeX, which needs the booktabs package."""
        first, *rows = (" & ".join(row) + r" \\" for row in _each(for_latex, self.data))
        columns = "lrlr" if self._is_facts else "l" + "r" * (len(self.data[0]) - 1)
        body = [first, *rows] if self._is_facts else [first, r"\midrule", *rows]
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", *body, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([r"\begin{center}", *lines, r"\end{center}"] if center else lines)

    def as_csv(self) -> str:
        """The table as CSV."""
        return _csv(self.data)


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
        The facts and the table, as in statsmodels. Their exports keep names as text too.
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
        block = [[*left, *right] for left, right in pairs]
        self.tables = [TextTable(block, title, is_facts=True), TextTable([header, *rows])]
        if notes:
            self.add_extra_txt([one_line(note) for note in notes])

    def as_text(self) -> str:
        """The summary as aligned plain text."""
        facts, table = (each.data for each in self.tables)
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
        notes = (f"<p>{for_html(note)}</p>" for note in self._notes)
        return "\n".join([*(table.as_html() for table in self.tables), *notes])

    def as_latex(self) -> str:
        """The summary as two LaTeX tables, which need the booktabs package."""
        tables = (table.as_latex_tabular(center=False) for table in self.tables)
        parts = [rf"\textbf{{{for_latex(self._title)}}}", *tables]
        return "\n\n".join([r"\begin{center}", *parts, r"\end{center}", *map(for_latex, self._notes)])

    def as_csv(self) -> str:
        """The summary as CSV. Text that a spreadsheet would run as a formula starts with an apostrophe."""
        facts, table = (each.data for each in self.tables)
        return _csv([[self._title], *facts, [], *table, [], *([note] for note in self._notes)])

    @property
    def _title(self) -> str:
        return self.tables[0].title

    @property
    def _notes(self) -> list[str]:
        return self.extra_txt.split("\n") if self.extra_txt else []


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


def _csv(rows: Cells) -> str:
    out = io.StringIO()
    # Quotes also protect names from spreadsheets that split at semicolons.
    csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(_each(for_spreadsheet, rows))
    return out.getvalue()
