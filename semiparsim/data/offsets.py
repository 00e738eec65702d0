"""The known part of the predictor: ``offset=``, ``exposure=``, and ``offset(...)`` in a formula."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray
from semiparsim.formula.design import FormulaDesign
from semiparsim.frames.convert import complete_rows, numeric_column
from semiparsim.frames.table import Table
from semiparsim.losses.family import Family

# "offset", "exposure" or "formula" -> what it adds to each row's predictor, NaN where missing.
Summands = dict[str, FloatArray]


@dataclass(frozen=True)
class Offsets:
    """Where they come from. It holds no row of the data."""

    labels: dict[str, str] = field(default_factory=dict)  # each option that was given -> its name
    columns: dict[str, str] = field(default_factory=dict)  # those that named a column, which new rows bring
    design: FormulaDesign | None = None  # of the formula's

    @classmethod
    def of(cls, given: Mapping[str, Any], table: Table, design: FormulaDesign | None) -> Offsets:
        """For the options that were `given`."""
        labels = {option: lookup_numbers(spec, option, table)[0] for option, spec in given.items()}
        return cls(labels, {option: spec for option, spec in given.items() if isinstance(spec, str)}, design)

    @property
    def names(self) -> list[str]:
        """Each summand, in words."""
        options = [f"log({name})" if option == "exposure" else name for option, name in self.labels.items()]
        return options + ([] if self.design is None else [term[7:-1] for term in self.design.terms])

    @property
    def variables(self) -> set[str]:
        """The names of the data that new rows need."""
        return set(self.columns.values()) | (set() if self.design is None else self.design.variables)

    def on_new_rows(self, table: Table, given: Mapping[str, Any], family: Family) -> Summands:
        """An option that is not `given` is read from its column; if it had none, it adds nothing."""
        for option, name in self.columns.items():
            if option not in given and name not in table:
                raise ValueError(
                    f"The new data have no column {name!r}, which is the fit's {option}. Add it, or pass "
                    f"{option}= with the new rows; {option}={int(option == 'exposure')} leaves it out."
                )
        summands = read_offsets({**self.columns, **given}, table, family)
        if self.design is not None:
            values, complete, _ = self.design.build(table)
            summands["formula"] = np.full(len(table), np.nan)
            summands["formula"][complete] = values.sum(axis=1)
        return summands


def given_offsets(offset: Any, exposure: Any) -> dict[str, Any]:
    """Those of the two options that are not None."""
    return {option: spec for option, spec in [("offset", offset), ("exposure", exposure)] if spec is not None}


def lookup_numbers(spec: Any, option: str, table: Table) -> tuple[str, FloatArray]:
    """The name and the values of an option that is a column's name, a Series or an array."""
    column = table.lookup(spec, option)
    name = option if column.name is None else str(column.name)
    return name, numeric_column(column, name)


def read_offsets(given: Mapping[str, Any], table: Table, family: Family) -> Summands:
    """The options on the rows of `table`. A single number stands for all rows."""
    summands = {}
    for option, spec in given.items():
        is_single = pd.api.types.is_number(spec)
        name, values = lookup_numbers(np.full(len(table), spec) if is_single else spec, option, table)
        complete_rows(values[:, None], [name], "drop")
        summands[option] = _log_exposure(values, name, family) if option == "exposure" else values.copy()
    return summands


def _log_exposure(values: FloatArray, name: str, family: Family) -> FloatArray:
    if family.link != "log":
        raise ValueError(
            f"exposure needs a family with the log link, such as family=sm.families.Poisson(); this is "
            f"{family.name} with the {family.link} link."
        )
    if count := int((values <= 0).sum()):
        raise ValueError(
            f"The exposure must be positive, but {name!r} is zero or negative in {count:,} "
            f"row{'s' * (count > 1)}. Leave them out, or replace the values by NaN."
        )
    return np.log(values)
