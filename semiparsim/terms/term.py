"""What the solver asks of a summand of the predictor."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.stats.absorption import Projector


@dataclass(frozen=True)
class Penalty:
    """``level * |values + matrix @ step|^2``, for a step in one term's parameters."""

    matrix: FloatArray
    values: FloatArray
    level: float | None = None  # None lets the data choose
    df: float | None = None  # the degrees of freedom to leave, if the user has fixed them
    most_level: Callable[[float], float] = lambda noise: np.inf  # the data's choice stops here
    most_deviation: float = np.inf  # and where the prior deviation of `values` is this
    caution: float = 1.2  # the factor on the noise's variance, when the data choose


Block = tuple[IntArray, FloatArray]  # columns that share a ridge penalty, and each one's factor in it


class Term(ABC):
    """A summand of the predictor, at given parameters. The defaults suit one that is linear in them."""

    size = 0  # the number of parameters that steps move

    @property
    @abstractmethod
    def value(self) -> FloatArray:
        """Its value on each row."""

    def linearize(self, out: FloatArray) -> None:  # noqa: B027 (a term may have no parameters)
        """Write the derivative of `value` in each parameter to the columns of `out`."""

    def moved(self, step: FloatArray) -> Self:
        """The term with `step` added to its parameters."""
        return self

    def adapted(self, *, is_settled: bool = False) -> Self:
        """The same function in the parameters that suit it best; or nearly the same, unless `is_settled`."""
        return self

    def profiled(self, terms: Terms) -> Terms:
        """`terms`, with any parameters of its own that steps do not move at their best given the others."""
        return terms

    def absorbing(self) -> Projector | None:
        """If it has such parameters, what takes their columns out of the weighted design."""
        return None

    def learnt(self) -> dict[str, Any]:
        """The fields that it gives to the fitted mean function, in the user's units."""
        return {}

    def penalties(self) -> list[Penalty]:
        """What keeps it smooth or finite."""
        return []

    def gauge(self) -> FloatArray | None:
        """If one direction of the parameters is redundant, a vector to which steps must be orthogonal."""
        return None

    @property
    def bounds(self) -> tuple[FloatArray, FloatArray] | None:
        """A matrix and values, if steps must keep ``values + matrix @ step`` from being negative."""
        return None

    def bend(self, scores: FloatArray) -> FloatArray | None:
        """The second derivatives of ``scores @ value`` in the parameters; None if they are zero."""
        return None


Terms = tuple[Term, ...]  # the index comes last


def total(terms: Terms) -> FloatArray:
    """The predictor."""
    return sum((term.value for term in terms[:-1]), terms[-1].value)


def profiled(terms: Terms) -> Terms:
    """`terms`, after each has fitted the parameters that steps do not move."""
    for place in range(len(terms)):
        terms = terms[place].profiled(terms)
    return terms
