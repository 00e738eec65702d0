"""The results of a fit to a Dask DataFrame."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from semiparsim.data import ModelData
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.fit import Fit
from semiparsim.fitting.inputs import MeanFunction
from semiparsim.fitting.long.summed import SummedLocal
from semiparsim.fitting.state import RowState
from semiparsim.formula.variables import Steps
from semiparsim.frames.lazy import lazy_column
from semiparsim.partitioned.effects import AllRows
from semiparsim.partitioned.reading import Reader
from semiparsim.partitioned.refusals import refuse
from semiparsim.partitioned.source import OnDask
from semiparsim.results.margins import MarginalEffects, effect_planner, marginal_effects
from semiparsim.results.single_index import RemovedDataError, SingleIndexResults


@dataclass(frozen=True, kw_only=True)
class DaskFit(Fit):
    """It has no `state`. The sample and the frame stand in for that."""

    sample: ModelData  # with the counts of all rows
    sample_state: RowState
    source: OnDask
    local: SummedLocal | None  # None if the sample has all rows


def plain_fields(fit: Fit) -> dict[str, Any]:
    """Those that every `Fit` has, without a state."""
    return {name: getattr(fit, name) for name in Fit.__dataclass_fields__} | {"state": None}


class DaskResults(SingleIndexResults):
    """`SingleIndexResults` whose values by row are Dask Series. Saved, they hold no row and no frame."""

    @property
    def fittedvalues(self) -> Any:
        """Each fitted row's predicted mean, as a Dask Series."""
        return self._by_partition(is_residual=False)

    @property
    def resid(self) -> Any:
        """The outcome less `fittedvalues`, as a Dask Series."""
        return self._by_partition(is_residual=True)

    def predict(
        self, exog: Any = None, transform: bool = True, *, offset: Any = None, exposure: Any = None
    ) -> Any:
        """See `SingleIndexResults.predict`."""
        if exog is None and offset is None and exposure is None:
            return self.fittedvalues
        return super().predict(exog, transform, offset=offset, exposure=exposure)

    def get_margeff(
        self,
        at: Any = None,
        method: str = "dydx",
        *,
        by: Any = None,
        variables: Any = None,
        dummy: bool = True,
        count: bool = False,
    ) -> MarginalEffects:
        """See `SingleIndexResults.get_margeff`. It takes a pass over the frame, and with clusters two."""
        if by is not None or count:
            refuse(f"get_margeff({'count=True' if count else 'by=...'})")
        if isinstance(at, str) and at in ("mean", "median"):
            refuse(f"get_margeff(at={at!r})", "Give the values in a dict, as in at={'age': 40}.")
        fit, steps = self._fit("get_margeff"), Steps(dummy)
        state: Any = fit.sample_state
        if fit.local is not None:
            planner = effect_planner(self._record, fit.sample, at, None, variables, method, steps)
            state = AllRows(state.inputs, fit.sample, fit.local, fit.source, planner)
        return marginal_effects(self._record, state, fit.sample, at, None, variables, method, steps)

    def _without_rows(self) -> SingleIndexResults:
        fit = Fit(**plain_fields(self._record.fit))
        return SingleIndexResults(self.model.without_rows(), replace(self._record, fit=fit))

    def _rows(self, what: str) -> NoReturn:
        refuse(what)

    def _fit(self, what: str) -> DaskFit:
        if not isinstance(fit := self._record.fit, DaskFit):
            raise RemovedDataError(f"{what} needs the frame that remove_data() dropped; fit the model again.")
        return fit

    def _by_partition(self, *, is_residual: bool) -> Any:
        fit = self._fit("resid" if is_residual else "fittedvalues")
        return lazy_column(fit.source.frame, partial(_by_row, fit.source.parts.reader, fit.mean, is_residual))


def _by_row(reader: Reader, mean: MeanFunction, is_residual: bool, partition: pd.DataFrame) -> pd.Series:
    values: list[np.ndarray] = [np.zeros(0)]
    places: list[np.ndarray] = [np.zeros(0, dtype=np.intp)]
    for first, chunk in reader.chunks(partition):
        if (fitted := reader.fitted(chunk)) is not None:
            means = mean.predict(fitted.exog, Baseline(fitted.offset))
            values.append(fitted.endog - means if is_residual else means)
            places.append(first + fitted.rows.table.rows.kept)
    return pd.Series(np.concatenate(values), partition.index[np.concatenate(places)])
