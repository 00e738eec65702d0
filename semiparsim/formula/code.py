"""Read and rewrite the Python code of one factor."""

import ast
import functools
from collections.abc import Container
from dataclasses import dataclass
from types import CodeType

import numpy as np

from semiparsim.formula.syntax import QUOTES

_COMPARISONS = {"isin", "between", "eq", "ne", "lt", "le", "gt", "ge"}
_COMPARISONS |= {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "isclose"}


@dataclass(frozen=True)
class Syntax:
    """What can be told of a factor's code without running it."""

    operands: tuple[str, ...]  # names that may be data
    functions: tuple[str, ...]  # names that are called, so that a column named C or I does no harm
    makes_labels: bool
    may_overflow: bool
    is_elementwise: bool  # nothing but operators, numpy's ufuncs and patsy's own functions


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
    return Syntax(
        operands=tuple(dict.fromkeys(operands)),
        functions=tuple(dict.fromkeys(functions)),
        makes_labels=code.startswith("C("),
        may_overflow=bool(words & {"power", "square", "pow"})
        or any(isinstance(node, ast.Pow | ast.Mult) for node in nodes),
        is_elementwise=all(map(_is_elementwise, nodes)),
    )


def _is_elementwise(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name in ("I", "C", "center", "standardize", "bs", "cr", "cc", *QUOTES)
        case ast.Attribute(value=ast.Name(id="np"), attr=name):
            return isinstance(function := vars(np).get(name), np.ufunc) and function.signature is None
    plain = ast.Call | ast.Name | ast.Constant | ast.BinOp | ast.UnaryOp | ast.Compare
    return isinstance(node, plain) or not isinstance(node, ast.expr | ast.MatMult)


class _Rewriter(ast.NodeTransformer):
    """Route the steps of the code through the hooks that `compile_code` lists."""

    def __init__(self, variables: frozenset[str]) -> None:
        self.variables, self.in_loop = variables, False
        self.is_filled = False  # (x > 0).fillna(False) says what a missing value gives
        self.slots: list[int] = []  # calls count up from 1, attributes and subscripts down from -1
        self.calls = self.comparisons = 0

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._variable(node.id) if node.id in self.variables else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if (name := _quoted_name(node)) is not None:
            return self.visit_Name(ast.Name(name, ast.Load()))
        first, method = len(self.slots), getattr(node.func, "attr", None)
        is_choice = ast.unparse(node.func) == "np.where" and node.args
        outer, self.is_filled = self.is_filled, self.is_filled or method == "fillna"
        function = node.func if isinstance(node.func, ast.Name) else self.visit(node.func)
        self.is_filled = outer
        args, options = (
            [self.visit(arg) for arg in node.args],
            [self.visit(option) for option in node.keywords],
        )
        if is_choice:  # numpy takes a missing condition as true
            args[0] = self._compared("_truth_", args[:1])
        if method in _COMPARISONS:
            function, args = _parsed("_compare_"), [self._next_comparison(), function, *args]
        if self.in_loop:  # such a call has many values, so none can be replayed
            return ast.Call(function, args, options)
        self.calls += 1
        call = ast.Call(_parsed("_call_"), [ast.Constant(self.calls), function, *args], options)
        return self._replayed(call, self.calls, first)

    def _visit_part(self, node: ast.expr) -> ast.expr:
        first = len(self.slots)
        self.generic_visit(node)
        return node if self.in_loop else self._replayed(node, self.calls - len(self.slots) - 1, first)

    visit_Attribute = visit_Subscript = _visit_part

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if any(isinstance(operator, ast.Is | ast.IsNot) for operator in node.ops):
            return node
        operands = [node.left, *node.comparators]
        names = [f"_{k}" for k in range(len(operands))]
        body = ast.Compare(_parsed(names[0]), node.ops, list(map(_parsed, names[1:])))
        return self._compared(f"lambda {', '.join(names)}: {ast.unparse(body)}", operands)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        is_caret = isinstance(node.op, ast.BitXor)
        return ast.Call(_parsed("_caret_"), [node.left, node.right], []) if is_caret else node

    def _visit_loop(self, node: ast.AST) -> ast.AST:
        outer, self.in_loop = self.in_loop, True
        self.generic_visit(node)
        self.in_loop = outer
        return node

    visit_Lambda = visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_loop

    def _replayed(self, node: ast.expr, slot: int, first: int) -> ast.expr:
        """The step's recorded value if there is one; the steps within it, from `first` on, then never run."""
        keep = ast.Call(_parsed("_keep_"), [ast.Constant(slot), _parsed(str(self.slots[first:])), node], [])
        self.slots.append(slot)
        return ast.IfExp(_parsed(f"{slot} in _kept_"), _parsed(f"_kept_[{slot}]"), keep)

    def _compared(self, function: str, operands: list[ast.expr]) -> ast.expr:
        return ast.Call(_parsed("_compare_"), [self._next_comparison(), _parsed(function), *operands], [])

    def _next_comparison(self) -> ast.expr:
        self.comparisons += 1
        return ast.Constant(None if self.is_filled else self.comparisons)

    @staticmethod
    def _variable(name: str) -> ast.expr:
        return ast.Subscript(ast.Name("_data_", ast.Load()), ast.Constant(name), ast.Load())


@functools.lru_cache(maxsize=1024)
def compile_code(code: str, variables: frozenset[str]) -> CodeType:
    """Compile `code` to read `variables` from ``_data_``, and to leave some steps to hooks.

    Calls go through ``_call_``, comparisons through ``_compare_``, the condition of ``np.where`` through
    ``_truth_`` and ``^`` through ``_caret_``. The value of a call, attribute or subscript comes from the dict
    ``_kept_`` if it is there, and otherwise passes through ``_keep_``.
    """
    tree = _Rewriter(variables).visit(ast.parse(code, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


def names_replayed(code: str, kept: Container[int]) -> set[str]:
    """The names that `code` still reads when the values of the steps in `kept` are known."""
    names, nodes = set(), [_Rewriter(frozenset()).visit(_parsed(code))]
    while nodes:
        match node := nodes.pop():
            case ast.Name(id=name):
                names.add(name)
            case ast.Call(func=ast.Name(id="_keep_"), args=[ast.Constant(value=int(slot)), *_]) if (
                slot in kept
            ):
                pass
            case _:
                nodes += ast.iter_child_nodes(node)
    return names


def _parsed(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def _quoted_name(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=function), args=[ast.Constant(value=str(name))]) if function in QUOTES:
            return name
    return None
