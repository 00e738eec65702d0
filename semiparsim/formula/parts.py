"""What a formula holds besides its outcome and regressors: offsets, and fixed effects after a bar."""

import ast
import re
from collections.abc import Container, Sequence

from semiparsim.formula.code import analyse
from semiparsim.formula.syntax import Factor, Term, has_dot, parse_terms, quote, split_at


def split_parts(right: str) -> tuple[str, str | None]:
    """The text of the regressors, and that of the fixed effects if there are any."""
    regressors, *others = split_at(right, "|")
    if any(len(split_at(part, "~")) > 1 for part in others):
        raise ValueError("The formula has more than one tilde.")
    if len(others) > 1:
        raise ValueError("The formula has more than one |. Join fixed effects with +, as in '| firm + year'.")
    return regressors, others[0] if others else None


def parse_effects(text: str | None, columns: Container[str]) -> list[Term]:
    """The fixed effects, with each factor made to give labels. ``a^b`` is ``a:b``, and 0 is no effect."""
    if text is None:
        return []
    if has_dot(f"+{text}"):
        raise ValueError("Name the fixed effects after the |: a dot cannot stand for them.")
    terms = parse_terms(":".join(split_at(text, "^")), columns)
    for factor in (each for term in terms for each in term if not each.is_column):
        analyse(factor.source)  # which refuses what Python cannot read
        if isinstance(ast.parse(factor.source, mode="eval").body, ast.Compare):
            raise ValueError(
                f"After a | come fixed effects, but {factor.name} is a comparison. Write I(a | b) for "
                f"'a or b', or C({factor.name}) to absorb it."
            )
        if (sloped := re.fullmatch(r"(\w+)\[.*\]", factor.source)) and sloped[1] in columns:
            raise ValueError(f"{factor.name} asks for a slope for each level, which cannot be absorbed.")
    return [
        tuple(
            Factor(each.name, f"C({quote(each.source) if each.is_column else each.source})", False)
            for each in term
        )
        for term in terms
    ]


def split_offsets(terms: Sequence[Term]) -> tuple[list[Term], list[Term]]:
    """The terms that are regressors, and those written ``offset(...)``."""
    regressors, offsets = list[Term](), list[Term]()
    for term in terms:
        if not (found := [each for each in term if not each.is_column and each.source.startswith("offset(")]):
            regressors.append(term)
        elif len(term) > 1:
            raise ValueError(f"{found[0].name} must be a term by itself. Put any product inside it.")
        else:
            offsets.append((Factor(found[0].name, "I" + found[0].source.removeprefix("offset"), False),))
    return regressors, offsets
