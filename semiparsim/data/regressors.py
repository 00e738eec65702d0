"""The columns of a model: how they are built, what they are called, and how options pick them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import IntArray
from semiparsim.fitting.recoding import Kin
from semiparsim.formula.design import ArrayDesign, FormulaDesign
from semiparsim.frames.selector import Selector
from semiparsim.terms.curves import Smooth


@dataclass(frozen=True)
class Regressors:
    """Every column of the design, estimable or not. A "column" is a position in ``design.names``."""

    design: ArrayDesign | FormulaDesign
    formula: str | None
    linear: IntArray = field(default_factory=lambda: np.empty(0, np.intp))  # the columns outside the link
    smooths: Sequence[Smooth] = ()
    chooses_smooths: bool = False  # whether the data may add more
    hidden: IntArray = field(default_factory=lambda: np.empty(0, np.intp))  # the straight parts of s(...)
    controls: IntArray = field(default_factory=lambda: np.empty(0, np.intp))  # the last; a fit adds them

    @property
    def reported(self) -> IntArray:
        """The columns that the table has by default: all but the hidden ones, if that leaves any."""
        everything = np.arange(len(self.design.names) - len(self.controls))
        return np.delete(everything, self.hidden) if len(self.hidden) < len(everything) else everything

    @property
    def labels(self) -> pd.Index:
        """The names as an index for results; a DataFrame's own labels, which need not be text."""
        return self._selector.labels

    @property
    def terms(self) -> dict[str, IntArray]:
        """The columns of each formula term. For arrays, each column is a term."""
        return self._selector.terms

    @property
    def variables(self) -> set[str]:
        """The names of the data from which the columns are built."""
        return self.design.variables if isinstance(self.design, FormulaDesign) else set(self.design.names)

    @property
    def constant_factors(self) -> list[str]:
        """The formula's factors that have one level, and so no dummies."""
        levels = self.design.levels if isinstance(self.design, FormulaDesign) else {}
        return [factor.name for factor, found in levels.items() if len(found) == 1]

    def kin(self) -> list[Kin]:
        """The terms that have several columns, or parents: earlier terms that use only their variables."""
        if not isinstance(design := self.design, FormulaDesign):
            return []
        reads, found = design.reads, []
        by_variable: dict[str, list[str]] = defaultdict(list)
        # A product may come before its parents in the design.
        for term in sorted(design.terms, key=lambda term: len(reads[term])):
            related = dict.fromkeys(other for name in sorted(reads[term]) for other in by_variable[name])
            parents = [design.terms[other] for other in related if reads[other] <= reads[term]]
            if parents or len(design.terms[term]) > 1:
                found.append(Kin(design.terms[term], np.concatenate([np.zeros(0, int), *parents])))
            for name in sorted(reads[term])[:1]:
                by_variable[name].append(term)
        return found

    def pick(self, selection: Any, option: str) -> IntArray:
        """The sorted columns that names, terms, positions or a mask pick. Errors name `option`."""
        return np.sort(self._selector.pick(selection, option))

    @cached_property
    def _selector(self) -> Selector:
        return Selector(self.design.names, self.design.labels, self.design.terms)
