"""Keep the user's text as text in each output format."""

import html
import re

_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # At the start of a row, these would be read as options of the line break before it.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")


def one_line(text: str) -> str:
    """`text` with a space for each line break or other control character."""
    return _CONTROL.sub(" ", text)


def for_latex(text: str) -> str:
    """`text` with no character that LaTeX would act on."""
    return text.translate(_LATEX)


def for_html(text: str) -> str:
    """`text` with no markup. A lone dollar sign in its own element cannot open a notebook's mathematics."""
    return html.escape(text).replace("$", "<span>$</span>")


def for_spreadsheet(text: str) -> str:
    """`text`, after an apostrophe if a spreadsheet would run it as a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" + text if is_formula else text


def for_plot(text: str) -> str:
    """`text` with no dollar sign that matplotlib would read as mathematics."""
    return one_line(text).replace("$", r"\$")
