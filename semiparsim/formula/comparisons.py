"""Comparisons that meet a missing value, which numpy and pandas answer with a plain True or False."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass
class Comparisons:
    """Makes the comparisons in one run of a factor's code, and notes those that the data cannot decide."""

    guesses: dict[int, bool] = field(default_factory=dict)  # by comparison, the answer where it is undecided
    undecided: dict[int, Any] = field(default_factory=dict)  # by comparison, a mask; True inside a loop

    def __call__(self, slot: int | None, compare: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        """The result of `compare`, which is a method of one operand or a function of all.

        Without a `slot`, the plain answer stands.
        """
        result = compare(*args, **options)
        if slot is None:
            return result
        operands = (getattr(compare, "__self__", ()), *args, *options.values())
        if pd.api.types.is_scalar(result):
            if not any(pd.isna(operand) is True for operand in operands if pd.api.types.is_scalar(operand)):
                return result
            self.undecided[slot] = True
            return self.guesses.get(slot, result)
        alike = [operand for operand in operands if getattr(operand, "shape", ()) == np.shape(result)]
        gaps = np.any([np.asarray(pd.isna(operand)) for operand in alike], axis=0)
        if not gaps.any():
            return result
        self.undecided[slot] = gaps.reshape(len(gaps), -1).any(axis=1)
        if slot not in self.guesses:
            return result
        guessed = result.copy()
        guessed[gaps] = self.guesses[slot]
        return guessed
