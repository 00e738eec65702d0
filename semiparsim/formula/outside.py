"""The parts of a factor's code that read only the caller's own objects, such as ``df.inc.mean()``."""

import ast
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from semiparsim.formula.code import analyse
from semiparsim.formula.environment import builtins_among
from semiparsim.formula.syntax import quote

_DATA = (np.ndarray, pd.Series, pd.DataFrame, pd.Index, list, tuple, dict)


def name_outside_parts(
    code: str, is_column: Callable[[str], bool], namespace: Mapping[str, Any], n: int
) -> tuple[str, dict[str, Any]]:
    """`code` with a quoted name in place of each such part, and the values of those names.

    The model then holds the number ``df.inc.mean()``, or the one variable ``df.inc``, and not all of ``df``.
    """
    parts: dict[str, Any] = {}

    def is_outside(name: str) -> bool:
        is_known = name in namespace and not is_column(name)
        return is_known and not callable(namespace[name]) and not isinstance(namespace[name], ModuleType)

    def is_source(node: ast.AST) -> bool:
        """Whether `node` takes rows out of a frame or other object, and is not a function of variables."""
        names = analyse(ast.unparse(node)).operands
        given = [namespace[name] for name in names if is_outside(name)]
        has_variable = any(name in parts and _has_length(parts[name], n) for name in names)
        return any(isinstance(value, pd.DataFrame) for value in given) or not (
            has_variable or any(_has_length(value, n) for value in given)
        )

    def named(node: ast.expr, value: Any) -> ast.expr:
        parts[ast.unparse(node)] = value
        return ast.parse(quote(ast.unparse(node)), mode="eval").body

    class Namer(ast.NodeTransformer):
        def _visit_part(self, node: ast.expr) -> ast.AST:
            syntax = analyse(ast.unparse(node))
            if not any(map(is_outside, syntax.operands)):
                return node
            if any(map(is_column, syntax.operands)):
                return self.generic_visit(node)
            names = (*syntax.operands, *syntax.functions)
            scope = builtins_among(names) | {name: namespace[name] for name in names if name in namespace}
            try:
                with np.errstate(all="ignore"):
                    value = eval(ast.unparse(node), scope)
            except Exception:  # the factor's own run reports it
                return self.generic_visit(node)
            if pd.api.types.is_scalar(value) or (isinstance(value, _DATA) and not _has_length(value, n)):
                return named(node, value)
            whole = ast.parse(ast.unparse(node), mode="eval").body
            self.generic_visit(node)
            is_columns = isinstance(value, pd.DataFrame) and isinstance(
                getattr(node, "slice", None), ast.List
            )
            is_variable = (is_columns or isinstance(value, pd.Series | np.ndarray)) and len(value) == n
            return named(whole, value) if is_variable and is_source(node) else node

        def _skip(self, node: ast.expr) -> ast.AST:  # a loop's own names may hide the caller's
            return node

        visit_Call = visit_Attribute = visit_Subscript = _visit_part
        visit_Lambda = visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _skip

    if not any(map(is_outside, analyse(code).operands)):
        return code, parts
    return ast.unparse(Namer().visit(ast.parse(code, mode="eval"))), parts


def _has_length(value: Any, n: int) -> bool:
    return isinstance(value, _DATA) and n in (value.shape if hasattr(value, "shape") else (len(value),))
