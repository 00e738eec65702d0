"""What a model of a Dask DataFrame cannot do, by name."""

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from semiparsim.data.build import Options
from semiparsim.formula.expression import Expression
from semiparsim.formula.instruments import split_instruments
from semiparsim.formula.parts import split_parts
from semiparsim.formula.syntax import split_sides
from semiparsim.options import Asked

_COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")
_IN_MEMORY = "It needs the rows in memory: pass data.compute(), or data.sample(frac=...).compute()."


class NotOnDaskError(ValueError, AttributeError):
    """As an AttributeError, it lets ``hasattr(results, "index")`` answer False."""


def refuse(what: str, advice: str = _IN_MEMORY) -> NoReturn:
    """Raise the one error for all of them."""
    raise NotOnDaskError(f"{what} is not available for a Dask DataFrame. {advice}")


def check_model(formula: str, subset: Any, options: Options) -> None:
    """Refuse all that shows in the arguments of ``from_formula``, before any row is read."""
    if split_instruments(formula)[1] is not None:
        refuse("A formula with instruments")
    if (effects := split_parts(split_sides(formula)[1])[1]) is not None:
        refuse(
            f"Absorbing the fixed effects {effects.strip()!r}", "Write a factor with few levels as C(name)."
        )
    if options.observed is not None:
        refuse("observed=")
    if subset is not None:
        refuse("subset=", "Filter the frame instead, as in data[data.age > 18].")
    for option, spec in {"weights": options.weights, **options.offsets}.items():
        if not isinstance(spec, str | None):
            refuse(f"{option}= as a Series or an array", "Add it to the frame, and give the column's name.")


def check_expressions(expressions: Iterable[Expression]) -> None:
    """Refuse a factor whose value in one row depends on the others."""
    for each in expressions:
        if each.mixes_rows or each.states or (each.summaries and not each.is_elementwise):
            refuse(
                f"{each.factor.name!r}, which learns from all rows,",
                "Add it to the frame as a column, write its constants as numbers, or use s() for a curve.",
            )


def check_fit(asked: Asked) -> str | None:
    """Refuse the options of ``fit`` that need the rows. Returns the column to cluster by, if any."""
    kind, groups = asked.cov_type, asked.cov_kwds
    if asked.method == "liu-tao":
        refuse("method='liu-tao'")
    if asked.select:
        refuse("select=True", "So many rows need no selection: leave it out.")
    if kind is not None and str(kind).lower() not in [each.lower() for each in _COV_TYPES]:
        refuse(f"cov_type={kind!r}", f"Choose from {', '.join(_COV_TYPES)}.")
    groups = groups.get("groups") if isinstance(groups, Mapping) else None
    if isinstance(groups, list | tuple) and 0 < len(groups) < 3:
        groups = groups[0] if len(groups) == 1 else refuse("Two-way clustering")
    if not isinstance(groups, str | None):
        refuse("'groups' as a Series or an array", "Add it to the frame, and give the column's name.")
    return groups
