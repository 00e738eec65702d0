"""Run the Python blocks of a Markdown page, and print the page with their output and figures added.

Blocks share one namespace and run in a temporary folder. An exception or a package warning is an error.
"""

import argparse
import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
from markdown_it import MarkdownIt

from semiparsim.exceptions import SemiparsimWarning

DOCS = Path(__file__).resolve().parent
FIGURES = Path("_build/examples")


def with_output(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    lines, namespace = text.splitlines(), {"__name__": "__main__"}
    for block in MarkdownIt().parse(text):
        if block.type == "fence" and block.info == "python":
            start, end = block.map
            code = compile("\n" * (start + 1) + block.content, str(page), "exec")  # true line numbers
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, namespace)
            if printed.getvalue():
                lines[end - 1] += f"\n\n```text\n{printed.getvalue().rstrip()}\n```\n"
            lines[end - 1] += save_figures(f"{page.stem}-{start}")
    return "\n".join(lines)


def save_figures(stem: str) -> str:
    """Close the open figures, and return the Markdown that shows them."""
    (DOCS / FIGURES).mkdir(parents=True, exist_ok=True)
    markdown = ""
    for number in plt.get_fignums():
        path = FIGURES / f"{stem}-{number}.png"
        plt.figure(number).savefig(DOCS / path, dpi=110, bbox_inches="tight")
        markdown += f"\n\n![The plot that the code above draws](/{path.as_posix()})\n"
    plt.close("all")
    return markdown


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    page = parser.parse_args().page.resolve()
    plt.switch_backend("agg")
    warnings.simplefilter("error", SemiparsimWarning)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print(with_output(page))
