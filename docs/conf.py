"""Sphinx settings. Build with ``python -m sphinx -W docs docs/_build/html``."""

import subprocess
import sys
from pathlib import Path

from sphinx.application import Sphinx

import semiparsim

project = "semiparsim"
copyright = author = "The semiparsim developers"
release = semiparsim.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["_build", "results"]
default_role = "literal"
html_theme = "furo"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False


def add_example_output(app: Sphinx, name: str, source: list[str]) -> None:
    """Run a page's examples in a process of their own, so that pages cannot affect each other."""
    if "```python" in source[0]:
        script = Path(__file__).with_name("run_examples.py")
        command = [sys.executable, "-X", "utf8", script, app.env.doc2path(name)]
        source[0] = subprocess.check_output(command, encoding="utf-8")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_example_output)
