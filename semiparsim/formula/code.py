"""Read and rewrite the Python code of one factor."""

import ast
import functools
from dataclasses import dataclass
from types import CodeType

from semiparsim.formula.syntax import QUOTES

_COMPARISONS = {"isin", "between", "eq", "ne", "lt", "le", "gt", "ge"}
_MISSING_AWARE = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "nan_to_num"}


@dataclass(frozen=True)
class Syntax:
    """What can be told of a factor's code without running it."""

    operands: tuple[str, ...]  # names that may be data
    functions: tuple[str, ...]  # names that are called, so that a column named C or I does no harm
    makes_labels: bool
    may_overflow: bool
    hides_missing: bool


@functools.lru_cache(maxsize=1024)
def analyse(code: str) -> Syntax:
    """The names that `code` uses, and its hazards."""
    try:
        nodes = list(ast.walk(ast.parse(code, mode="eval")))
    except SyntaxError:
        raise ValueError(
            f"Cannot read {code!r} in the formula. Put names with spaces or signs in backticks."
        ) from None
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    operands = [node.id for node in names if node not in called and node.id not in local]
    operands += [name for name in map(_quoted_name, nodes) if name is not None]
    functions = [node.id for node in names if node in called and node.id not in (*local, *QUOTES)]
    words = {node.attr for node in nodes if isinstance(node, ast.Attribute)} | set(functions)
    compares = bool(words & _COMPARISONS) or any(isinstance(node, ast.Compare) for node in nodes)
    return Syntax(
        operands=tuple(dict.fromkeys(operands)),
        functions=tuple(dict.fromkeys(functions)),
        makes_labels=code.startswith("C("),
        may_overflow=bool(words & {"power", "square", "pow"})
        or any(isinstance(node, ast.Pow | ast.Mult) for node in nodes),
        hides_missing=compares and not words & _MISSING_AWARE,
    )


class _Rewriter(ast.NodeTransformer):
    """Turn a variable into ``_data_[name]``, and a call into ``_call_(slot, function, ...)``."""

    def __init__(self, variables: frozenset[str]) -> None:
        self.variables, self.slots, self.in_loop = variables, 0, False

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._variable(node.id) if node.id in self.variables else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if (name := _quoted_name(node)) is not None:
            return self.visit_Name(ast.Name(name, ast.Load()))
        function = node.func if isinstance(node.func, ast.Name) else self.visit(node.func)
        args, options = (
            [self.visit(arg) for arg in node.args],
            [self.visit(option) for option in node.keywords],
        )
        if self.in_loop:  # such a call has many values, so none can be replayed
            return ast.Call(function, args, options)
        self.slots += 1
        return ast.Call(ast.Name("_call_", ast.Load()), [ast.Constant(self.slots), function, *args], options)

    def _visit_loop(self, node: ast.AST) -> ast.AST:
        outer, self.in_loop = self.in_loop, True
        self.generic_visit(node)
        self.in_loop = outer
        return node

    visit_Lambda = visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_loop

    @staticmethod
    def _variable(name: str) -> ast.expr:
        return ast.Subscript(ast.Name("_data_", ast.Load()), ast.Constant(name), ast.Load())


@functools.lru_cache(maxsize=1024)
def compile_code(code: str, variables: frozenset[str]) -> CodeType:
    """Compile `code` to read `variables` from ``_data_`` and to make its calls through ``_call_``."""
    tree = _Rewriter(variables).visit(ast.parse(code, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


def _quoted_name(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=function), args=[ast.Constant(value=str(name))]) if function in QUOTES:
            return name
    return None
