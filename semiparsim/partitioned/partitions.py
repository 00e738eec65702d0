"""What a model keeps of a Dask DataFrame, and how it fits one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from semiparsim.data import ModelData, build
from semiparsim.data.dependence import read_covariance
from semiparsim.exceptions import suggestion
from semiparsim.fitting.fit import Fit
from semiparsim.fitting.long.fit import Converged, Sample, assemble
from semiparsim.fitting.long.newton import converge
from semiparsim.fitting.long.summed import SummedLocal
from semiparsim.fitting.state import RowState
from semiparsim.formula.syntax import has_dot
from semiparsim.frames.lazy import narrowed
from semiparsim.frames.table import Table
from semiparsim.notices import without_void_errors
from semiparsim.options import Asked
from semiparsim.partitioned.refusals import check_fit, check_model, refuse
from semiparsim.partitioned.results import DaskFit, plain_fields
from semiparsim.partitioned.sampling import Sampled, sampled
from semiparsim.partitioned.source import OnDask, Parts, read_clusters, without_rows
from semiparsim.results.record import CovarianceSetting, FitRecord

if TYPE_CHECKING:
    from semiparsim.model import SingleIndexModel


@dataclass(frozen=True)
class Partitions:
    """The caller's frame, and a sample of its rows."""

    frame: Any
    columns: frozenset[str]  # that the model may read
    sample: Sampled

    @classmethod
    def of(
        cls, formula: str, frame: Any, namespace: Mapping[str, Any], subset: Any, options: build.Options
    ) -> Partitions:
        """For the arguments of ``from_formula``."""
        check_model(formula, subset, options)
        named, names = [options.weights, *options.offsets.values()], list(map(str, frame.columns))
        words = (name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", formula))
        columns = frozenset(names if has_dot(formula) else [*words, *filter(None, named)])
        for name in columns.difference(names):
            _refuse_unknown(name, names)
        return cls(frame, columns, sampled(narrowed(frame, columns), formula, namespace, options))

    @property
    def data(self) -> ModelData:
        """That of the model: the sample's, with the counts of all rows and none of its own."""
        return replace(self.sample.reader.data, counts=self.sample.counts)

    def fit(self, model: "SingleIndexModel", asked: Asked) -> FitRecord:
        """Fit the sample with the arguments `asked` of ``model.fit``, and converge from there on all rows."""
        sample, cluster, labels = self.sample, check_fit(asked), None
        frame = narrowed(self.frame, {*self.columns, *filter(None, [cluster])})
        if cluster is not None:
            labels, own = self._clusters(frame, cluster)
            covariance = read_covariance(asked.cov_type, asked.cov_kwds, Table.of(labels.to_frame(cluster)))
            asked = replace(asked, cov_kwds={**(asked.cov_kwds or {}), "groups": own})
        if not sample.is_whole:
            asked = replace(asked, select=False)
        record = model.from_model_data(sample.data)._fitted(asked)[1]
        fit, state, local = record.fit, record.fit.state, None
        assert state is not None
        index = None if labels is None else pd.Index(Table.of(labels.to_frame("labels"))["labels"])
        parts = Parts(sample.reader, without_rows(state.inputs), sample.mean_weight, cluster, index)
        source = OnDask(frame, parts, sample.counts.nobs)
        if not sample.is_whole:
            fit, local = _on_all_rows(state, fit.diagnostics.start, source)
            fit = without_void_errors(fit, sample.data, state.inputs.covariance)
        counted = replace(sample.data, counts=sample.counts)
        return replace(
            record,
            fit=DaskFit(**plain_fields(fit), sample=counted, sample_state=state, source=source, local=local),
            covariance=record.covariance if cluster is None else CovarianceSetting.of(covariance),
            cluster_columns=frozenset(),
        )

    def _clusters(self, frame: Any, name: str) -> tuple[pd.Series, pd.Series]:
        sample, names = self.sample, list(map(str, self.frame.columns))
        if name not in names:
            _refuse_unknown(name, names)
        if has_dot(sample.data.regressors.formula or "") and name in sample.data.regressors.variables:
            refuse(
                f"Clustering by {name!r}, which the formula's dot has made a regressor,",
                f"Write '. - {name}'.",
            )
        if sample.counts.dropped:
            return read_clusters(frame, name, sample.reader, sample.data.row_labels)
        return read_clusters(narrowed(frame, [name]), name, None, sample.data.row_labels)


def _refuse_unknown(name: str, names: list[str]) -> None:
    raise ValueError(f"{name!r} is not a column of the data.{suggestion(name, names)}")


def _on_all_rows(state: RowState, start: str, source: OnDask) -> tuple[Fit, SummedLocal]:
    base, recoding = state.local.base, state.local.recoding
    sample = Sample(state.inputs, state.settings, replace(base.problem, shape=base.index.shape), recoding)
    local = converge(source, sample.problem, recoding, base)
    return assemble(sample, Converged(local, start))[0], local
