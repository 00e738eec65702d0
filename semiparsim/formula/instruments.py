"""``[d ~ z]``, or a last part ``| d ~ z``: the endogenous regressors of a formula, and their instruments."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from semiparsim.exceptions import listing
from semiparsim.formula.syntax import Term, brackets_in, calls_of, has_dot, split_at, split_sides

_USAGE = "Write 'y ~ x + [d ~ z1 + z2]', or 'y ~ x | firm | d ~ z1 + z2'."


class Equation(NamedTuple):
    """The text on each side of the second tilde."""

    endogenous: str
    instruments: str


def split_instruments(formula: str) -> tuple[str, Equation | None]:
    """`formula` with its endogenous regressors as ordinary ones, and what it says of them."""
    left, right = split_sides(formula)
    regressors, *others = split_at(right, "|")
    found: list[list[str]] = []
    for start, end in reversed(list(brackets_in(regressors))):
        if len(sides := split_at(regressors[start + 1 : end - 1], "~")) > 1:
            before, after = regressors[:start].rstrip(), regressors[end:].lstrip()
            if before[-1:] not in ("", "+") or after[:1] not in ("", "+", "-"):
                raise ValueError(f"{regressors[start:end]} must be a term by itself. {_USAGE}")
            found.insert(0, sides)
            regressors = f"{before} {sides[0]} {after}"
    if others and len(sides := split_at(others[-1], "~")) > 1:
        found.append(sides)
        regressors, others = f"{regressors} + {sides[0]}", others[:-1]
    if not found:
        return formula, None
    if any(len(sides) > 2 or not all(side.strip() for side in sides) for sides in found):
        raise ValueError(f"Cannot read the instruments in the formula. {_USAGE}")
    equation = Equation(*(" + ".join(side) for side in zip(*found, strict=True)))
    if has_dot(f"+{equation.endogenous} + {equation.instruments}"):
        raise ValueError("Name the endogenous regressors and the instruments: a dot cannot stand for them.")
    if any(calls_of("s", equation.instruments)):
        raise ValueError("An instrument cannot be a smooth term. For a curve in it, write bs(z, df=4).")
    return f"{left}~{'|'.join([regressors, *others])}", equation


def first_stage_terms(
    terms: Sequence[Term],
    endogenous: Sequence[Term],
    instruments: Sequence[Term],
    reads: Callable[[Term], frozenset[str]],
    outcome: Collection[str],
) -> list[Term]:
    """The exogenous `terms`, then the `instruments`.

    A term that `reads` every variable of an endogenous one, as ``I(d**2)`` and ``d:x`` do, is not exogenous.
    """

    def is_endogenous(term: Term) -> bool:
        return any(reads(term) >= reads(each) for each in endogenous)

    if not endogenous or not instruments:
        raise ValueError(f"The formula names no {'instrument' if endogenous else 'endogenous regressor'}.")
    regressors = set(map(frozenset, terms))
    if repeated := [term for term in instruments if frozenset(term) in regressors]:
        raise ValueError(
            f"The instrument {listing(map(term_name, repeated))} is also a regressor. An instrument must be "
            "left out of the outcome's equation; the other regressors join the first stage by themselves."
        )
    if made := [term for term in instruments if is_endogenous(term) or reads(term) == set(outcome)]:
        raise ValueError(
            f"The instrument {listing(map(term_name, made))} is made of an endogenous regressor or of the "
            "outcome, so it is not exogenous. For a lag, add a column to the data."
        )
    return [*(term for term in terms if not is_endogenous(term)), *instruments]


def term_name(term: Term) -> str:
    """As the design names it."""
    return ":".join(factor.name for factor in term)
