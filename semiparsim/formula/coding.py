"""From terms to the columns of the design, with the names, order and contrasts that patsy gives OLS."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import patsy
import patsy.builtins

from semiparsim._typing import FloatArray
from semiparsim.formula.expression import Labels
from semiparsim.formula.factors import Values
from semiparsim.formula.syntax import Factor, Term


@dataclass(frozen=True)
class Block:
    """Adjacent columns of the design: the products of one column from each factor."""

    term: str
    names: tuple[str, ...]
    factors: Term
    contrasts: tuple[FloatArray | None, ...]  # a row per level; None for a numeric factor

    def build(self, inputs: Mapping[Factor, np.ndarray]) -> FloatArray:
        """The columns, from each factor's matrix or level codes. The first factor varies fastest."""
        product = np.ones((1, 1))
        for factor, contrast in zip(self.factors, self.contrasts, strict=True):
            columns = inputs[factor] if contrast is None else contrast[inputs[factor]]
            with np.errstate(over="ignore"):  # an infinite product is refused later, by name
                outer = columns[:, :, None] * product[:, None, :]
            product = outer.reshape(len(outer), outer.shape[1] * outer.shape[2])
        return product


def count_columns(terms: Sequence[Term], widths: Mapping[Factor, int]) -> int:
    """An upper bound on the design's width, known before any contrast matrix is built."""
    return sum(math.prod(widths.get(factor, 1) for factor in term) for term in terms)


def code_terms(
    terms: Sequence[Term], values: Mapping[Factor, Values], levels: Mapping[Factor, list[Any]]
) -> list[Block]:
    """Code `terms` as if the model had an intercept. A factor not in `values` is one numeric column."""
    # patsy orders and codes together the terms that share their numeric factors.
    buckets: dict[frozenset[Factor], list[Term]] = {frozenset(): []}
    for term in terms:
        buckets.setdefault(frozenset(term).difference(levels), []).append(term)
    wide = {factor for factor, value in values.items() if isinstance(value, Labels) or value.shape[1] > 1}
    hard = [term for bucket in buckets.values() if any(map(wide.intersection, bucket)) for term in bucket]
    coded = _code_with_patsy(hard, values, levels) if hard else {}
    blocks = []
    for bucket in buckets.values():
        for term in sorted(bucket, key=len):
            name = ":".join([factor.name for factor in term])
            blocks += coded[term] if term in coded else [Block(name, (name,), term, (None,) * len(term))]
    return blocks


def _code_with_patsy(
    terms: Sequence[Term], values: Mapping[Factor, Values], levels: Mapping[Factor, list[Any]]
) -> dict[Term, list[Block]]:
    factors = {factor.name: factor for term in terms for factor in term}
    one_row = {
        name: _stand_in(values.get(factor), levels.get(factor, [])) for name, factor in factors.items()
    }
    patsy_terms = [patsy.Term([patsy.LookupFactor(factor.name) for factor in term]) for term in terms]
    try:
        (info,) = patsy.design_matrix_builders(
            [[patsy.INTERCEPT, *patsy_terms]], lambda: iter([one_row]), patsy.EvalEnvironment([])
        )
    except patsy.PatsyError as error:
        raise ValueError(f"Cannot code the formula's categories: {error.message}.") from None
    names, slices = info.column_names, info.term_slices
    coded: dict[Term, list[Block]] = {}
    for term, patsy_term in zip(terms, patsy_terms, strict=True):
        first, coded[term] = slices[patsy_term].start, []
        for part in info.term_codings[patsy_term]:
            matrices = {
                key: contrast.matrix.astype(float) for key, contrast in part.contrast_matrices.items()
            }
            if part.num_columns:
                members = tuple(factors[key.name()] for key in part.factors)
                columns = tuple(names[first : first + part.num_columns])
                coded[term].append(
                    Block(patsy_term.name(), columns, members, tuple(map(matrices.get, part.factors)))
                )
            first += part.num_columns
    return coded


def _stand_in(values: Values | None, levels: list[Any]) -> Any:
    """One row that tells patsy all that it needs of a factor."""
    if isinstance(values, Labels):
        return patsy.builtins.C(levels[:1], values.contrast, levels)
    return np.zeros((1, 1 if values is None else values.shape[1]))
