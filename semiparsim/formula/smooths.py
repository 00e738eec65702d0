"""``s(x)``, ``s(x, z)`` and ``s(x, by=g)`` in a formula. The design gets their straight parts."""

import ast
from collections.abc import Container
from typing import NamedTuple

from semiparsim.formula.syntax import calls_of, parse_terms, split_sides

_USAGE = "Write s(x), s(x, z) or s(x, by=g) as a term by itself. The data choose how smooth it is."


class SmoothCall(NamedTuple):
    """The names of the terms that one call reads."""

    arguments: list[str]
    by: str | None


def split_smooths(formula: str, columns: Container[str]) -> tuple[str, list[SmoothCall]]:
    """`formula` with each smooth term replaced by its straight part, and those terms."""
    left, right = split_sides(formula)
    calls = []
    for start, end in reversed(list(calls_of("s", right))):
        call, before, after = _parsed(right[start:end]), right[:start].rstrip(), right[end:].lstrip()
        options = {option.arg: option.value for option in call.keywords}
        is_alone = before[-1:] in ("", "+") and after[:1] in ("", "+", "-", "|")
        if not is_alone or len(call.args) not in (1, 2) or options.keys() - {"by"}:
            raise ValueError(f"Cannot read {right[start:end]!r} in the formula. {_USAGE}")
        codes = [_term(node) for node in (*call.args, *options.values())]
        names = [parse_terms(code, columns)[0][0].name for code in codes]
        calls.append(SmoothCall(names[: len(call.args)], names[-1] if options else None))
        straight = [*codes, *(f"{code}:{codes[-1]}" for code in codes[:-1] if options)]
        right = f"{before} {' + '.join(straight)} {after}"
    return (f"{left}~{right}" if calls else formula), calls[::-1]


def _parsed(text: str) -> ast.Call:
    try:
        node = ast.parse(text, mode="eval").body
    except SyntaxError:
        raise ValueError(f"Cannot read {text!r} in the formula. {_USAGE}") from None
    assert isinstance(node, ast.Call)
    return node


def _term(node: ast.expr) -> str:
    code = ast.unparse(node)
    return code if isinstance(node, ast.Name | ast.Call) else f"I({code})"
