"""From a formula's text to its terms.

patsy does the algebra. It recurses once per ``+`` and knows neither ``.`` nor backticks, so this module
splits the outer sum itself, takes plain names as they are, and hands patsy the other pieces one at a time.
"""

import ast
import itertools
import keyword
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

import patsy

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"{_STRING}|[()\[\]{{}}+\-~*/:|^]")
_BACKTICKS = re.compile(rf"{_STRING}|`([^`]*)`")
QUOTES = ("Q", "_Q_")  # patsy's way to name an odd column, and what backticks turn into
_QUOTED = re.compile(rf"\b(Q|_Q_)\(({_STRING})\)")
_CALL_OF_ONE = re.compile(r"[\w.]+\((\w+|`[^`]*`)[,)]")
_OPERATORS = set("+-*/:~")
_UNKNOWN_OPERATORS = {
    "|": "| is not an operator here. A model takes fixed effects after all its regressors, as in "
    "'y ~ x | firm'. Write I(a | b) for 'a or b'.",
    "^": "^ is not an operator of formulas. Write I(x**2) for a power, (a + b)**2 for all pairs of terms, "
    "and C(a):C(b) for the cells of two factors.",
}
_GROUP_SIZE = 100


@dataclass(frozen=True)
class Factor:
    """A variable, or Python code that computes one. All spellings of one column are equal."""

    name: str = field(compare=False)
    source: str  # the column's name, or the code
    is_column: bool


Term = tuple[Factor, ...]


def split_sides(formula: str) -> tuple[str, str]:
    """The text on each side of the tilde, with backticks rewritten."""
    if not isinstance(formula, str):
        raise TypeError(f"The formula must be a string such as 'y ~ x1 + x2'; got {type(formula).__name__}.")
    text = _BACKTICKS.sub(lambda match: match[0] if match[1] is None else quote(match[1]), formula)
    for symbol, start, _ in _outer_symbols(text):
        if symbol == "~" and text[:start].strip():
            return text[:start], text[start + 1 :]
    raise ValueError("The formula needs an outcome, a tilde and regressors, as in 'y ~ x1 + x2'.")


def split_at(text: str, sign: str) -> list[str]:
    """The pieces of `text` between each `sign` that is outside all brackets."""
    cuts = [start for symbol, start, _ in _outer_symbols(text, allowed="|^") if symbol == sign]
    return [text[start + 1 : end] for start, end in itertools.pairwise([-1, *cuts, len(text)])]


def calls_of(name: str, text: str) -> Iterator[tuple[int, int]]:
    """The span of each call of `name` that is outside all brackets."""
    for symbol, start, end in _outer_symbols(text, allowed="|^"):
        if symbol == "(" and (found := re.search(rf"(?<![\w.]){name}\s*$", text[max(start - 20, 0) : start])):
            yield start - len(found[0]), end


def brackets_in(text: str) -> Iterator[tuple[int, int]]:
    """The span of each pair of square brackets that is outside all others."""
    return ((start, end) for symbol, start, end in _outer_symbols(text, allowed="|^") if symbol == "[")


def has_dot(formula: str) -> bool:
    """Whether ``.`` may stand for columns in `formula`."""
    return re.search(r"[~+*:/(]\s*\.(?!\d)", formula) is not None


def parse_terms(text: str, columns: Container[str], dot: Sequence[str] = ()) -> list[Term]:
    """The terms of one side of a formula, without the intercept. ``.`` stands for the columns in `dot`."""
    terms: dict[frozenset[Factor], Term] = {}
    for sign, piece in _summands(text):
        for term in _piece_terms(piece, columns, dot):
            if sign == "+":
                terms.setdefault(frozenset(term), term)
            else:
                if dot and len(term) == 1 and frozenset(term) not in terms:
                    _refuse_unknown(term[0], columns, has_dot(f"+{text}"))
                terms.pop(frozenset(term), None)
    return list(terms.values())


def _piece_terms(piece: str, columns: Container[str], dot: Sequence[str]) -> list[Term]:
    if piece == ".":
        return [(Factor(name, name, True),) for name in dot]
    if (piece.isidentifier() and not keyword.iskeyword(piece)) or _QUOTED.fullmatch(piece):
        return [(_factor(piece, columns),)]
    try:
        parsed = patsy.ModelDesc.from_formula(_regrouped(_spelt_alike(piece, columns), dot))
    except patsy.PatsyError as error:
        is_code = "numbers" in error.message or ")." in piece
        advice = f" For arithmetic, write I({_shown(piece)[:200]})." if is_code else ""
        raise ValueError(
            f"Cannot read {_shown(piece)[:200]!r} in the formula: {error.message}.{advice}"
        ) from None
    if parsed.lhs_termlist:
        raise ValueError("The formula has more than one tilde.")
    factors = ([_factor(factor.name(), columns) for factor in term.factors] for term in parsed.rhs_termlist)
    return [tuple(dict.fromkeys(term)) for term in factors if term]


def _refuse_unknown(factor: Factor, columns: Container[str], from_dot: bool) -> None:
    """Subtracting a misspelt name, or ``C(name)`` from a dot, would leave the real column in the model."""
    if factor.source in columns:
        return
    problem = f"The formula subtracts {factor.name!r}, which is not a column of the data."
    if factor.is_column or factor.source.isidentifier():
        raise ValueError(problem)
    if from_dot:
        call = _CALL_OF_ONE.match(factor.name)
        raise ValueError(f"{problem} To leave a column out, write '- {call[1] if call else 'name'}'.")


def _factor(code: str, columns: Container[str]) -> Factor:
    if quoted := _QUOTED.fullmatch(code):
        column = ast.literal_eval(quoted[2])
        return Factor(code if quoted[1] == "Q" else column, column, True)
    return Factor(_shown(code), code, code in columns)


def quote(name: str) -> str:
    """Code that stands for the variable `name`, whatever signs that has."""
    return f"_Q_({name!r})"


def _shown(code: str) -> str:
    """`code` with its backticks restored."""
    return _QUOTED.sub(lambda match: match[0] if match[1] == "Q" else f"`{ast.literal_eval(match[2])}`", code)


def _outer_symbols(text: str, allowed: str = "") -> Iterator[tuple[str, int, int]]:
    """The operators outside all brackets, and the outermost brackets, each with its span."""
    opened: list[int] = []
    for token in _TOKEN.finditer(text):
        symbol, start = token[0], token.start()
        if symbol in "([{":
            opened.append(start)
        elif symbol in ")]}":
            if not opened:
                raise ValueError(f"The formula has an unmatched {symbol!r}.")
            first = opened.pop()
            if not opened:
                yield text[first], first, token.end()
        elif symbol in "|^" and not opened and symbol not in allowed:
            raise ValueError(_UNKNOWN_OPERATORS[symbol])
        elif (symbol in _OPERATORS or symbol in "|^") and not opened:
            yield symbol, start, token.end()
    if opened:
        raise ValueError(f"The formula has an unmatched {text[opened[0]]!r}.")


def _summands(text: str) -> list[tuple[str, str]]:
    """The pieces of the outer sum, each with its sign."""
    pieces, sign, first = [], "+", 0
    for symbol, start, end in _outer_symbols(text):
        if symbol in "+-" and (piece := text[first:start].strip()) and piece[-1] not in _OPERATORS:
            pieces.append((sign, piece))
            sign, first = symbol, end
    if not (piece := text[first:].strip()):
        raise ValueError("The formula ends where a term should follow.")
    return [*pieces, (sign, piece)]


def _spelt_alike(piece: str, columns: Container[str]) -> str:
    """If `piece` has a dot, quote its columns as the dot's are: patsy subtracts only what is spelt alike."""
    if not has_dot(f"+{piece}"):
        return piece

    def quoted(operands: str, is_subtracted: bool) -> str:
        parts = _split_at_operators(operands)
        for k, part in enumerate(parts):
            is_minus = is_subtracted or (k > 0 and parts[k - 1] == "-")
            if _is_bracketed(part):
                parts[k] = f"({quoted(part[1:-1], is_minus)})"
            elif part[:1].isidentifier():
                if (factor := _factor(part, columns)).is_column:
                    parts[k] = quote(factor.source)
                is_added = "(" in part and piece.count(part) > 1
                if is_minus and not is_added:
                    _refuse_unknown(factor, columns, from_dot=True)
        return "".join(parts)

    return quoted(piece, False)


def _split_at_operators(text: str) -> list[str]:
    """The operands outside all brackets, with the operators between them."""
    operators = [(start, end) for symbol, start, end in _outer_symbols(text) if symbol in _OPERATORS]
    cuts = [0, *itertools.chain.from_iterable(operators), len(text)]
    return [text[start:end].strip() for start, end in itertools.pairwise(cuts)]


def _is_bracketed(text: str) -> bool:
    return text.startswith("(") and next(_outer_symbols(text))[2] == len(text)


def _regrouped(piece: str, dot: Sequence[str]) -> str:
    """`piece` with each dot written out, and long sums bracketed to keep patsy's recursion shallow."""
    parts = _split_at_operators(piece)
    for k, part in enumerate(parts):
        if part == ".":
            parts[k] = _bracketed([("+", quote(name)) for name in dot] or [("+", "1")])
        elif _is_bracketed(part):
            parts[k] = _bracketed([(sign, _regrouped(inner, dot)) for sign, inner in _summands(part[1:-1])])
        if parts[k + 1 : k + 4] == ["*", "", "*"] and parts[k + 4] and not has_dot(f"+{part}"):
            _refuse_lone_power(parts[k], _shown(f"{part}**{parts[k + 4]}"))
    return "".join(parts)


def _refuse_lone_power(base: str, power: str) -> None:
    """``**`` crosses the terms of a sum with each other, so it would leave a single term as it is."""
    if sum(bool(term.factors) for term in patsy.ModelDesc.from_formula(base).rhs_termlist) == 1:
        raise ValueError(f"In a formula, ** crosses terms, so {power} is no power. Write I({power}).")


def _bracketed(pieces: list[tuple[str, str]]) -> str:
    if len(pieces) > _GROUP_SIZE:
        groups = []
        for sign, run in itertools.groupby(pieces, key=lambda piece: piece[0]):
            while group := [text for _, text in itertools.islice(run, _GROUP_SIZE)]:
                groups.append((sign, f"({' + '.join(group)})"))
        pieces = groups
    return "(" + " ".join(f"{sign} {text}" for sign, text in pieces).removeprefix("+ ") + ")"
