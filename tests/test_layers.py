"""Imports between the package's parts run one way, and the numerical parts see only arrays."""

import ast
import graphlib
import inspect
from collections import defaultdict
from pathlib import Path

import pytest

import semiparsim

ROOT = Path(semiparsim.__file__).parent


def imported(node, package):
    """The dotted names that running `node` may import, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        parents = package[: len(package) + 1 - node.level] if node.level else ()
        yield from (".".join(filter(None, [*parents, node.module, alias.name])) for alias in node.names)
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from imported(child, package)


@pytest.fixture(scope="module")
def imports():
    """For each subpackage and top-level module, the names that it imports, split at the dots."""
    found = defaultdict(set)
    for path in ROOT.rglob("*.py"):
        parts = path.relative_to(ROOT.parent).with_suffix("").parts
        names = imported(ast.parse(path.read_text(encoding="utf-8")), parts[:-1])
        found[parts[1]] |= {tuple(name.split(".")) for name in names}
    return dict(found)


def test_imports_run_one_way(imports):
    graph = {
        part: {
            name[1] if name[1] in imports else "__init__"
            for name in names
            if name[0] == "semiparsim" and name[1:]
        }
        - {part}
        for part, names in imports.items()
    }
    assert "fitting" in graph["model"]
    graphlib.TopologicalSorter(graph).prepare()  # its error lists a cycle, each part imported by the next


@pytest.mark.parametrize("part", ["losses", "terms", "fitting", "stages", "effects", "inference", "stats"])
def test_numerical_code_sees_only_arrays(imports, part):
    assert not {name[0] for name in imports[part]} & {"pandas", "patsy", "matplotlib"}


def test_every_public_method_shows_its_signature():
    """Annotations are evaluated on request, which fails for a bare name imported only for type checking."""
    public = [getattr(semiparsim, name) for name in semiparsim.__all__]
    methods = [each for kind in public for _, each in inspect.getmembers(kind, inspect.isfunction)]
    assert sum("ax" in inspect.signature(each).parameters for each in methods) >= 3
