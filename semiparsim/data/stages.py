"""A model's first stages: those of endogenous regressors, or that of the selection of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.data.outcome import Outcome
from semiparsim.exceptions import listing
from semiparsim.formula.design import FormulaDesign
from semiparsim.frames.convert import read_only
from semiparsim.identification.absorbed import find_span_within
from semiparsim.identification.aliasing import find_discrete
from semiparsim.losses.family import Family
from semiparsim.terms.curves import Smooth

if TYPE_CHECKING:
    from semiparsim.data.model_data import ModelData


def _none() -> IntArray:
    return np.zeros(0, np.intp)


@dataclass(frozen=True)
class Stages:
    """The `first` stages share one design. There is one for each `endogenous` column, or one of selection."""

    first: "Sequence[ModelData]"
    instruments: IntArray  # the columns of their design that the outcome's equation leaves out
    endogenous: IntArray = field(default_factory=_none)
    by_moment: BoolArray = field(default_factory=lambda: np.zeros(0, bool))  # or else by a control function
    sources: IntArray = field(default_factory=_none)  # once fitted: the first stage behind each control

    @property
    def is_selection(self) -> bool:
        """Whether the first stage says which rows have an outcome."""
        return not len(self.endogenous)


def endogenous_columns(
    design: FormulaDesign, terms: Sequence[str], exogenous: FormulaDesign, exog: FloatArray
) -> tuple[IntArray, BoolArray]:
    """The columns of the endogenous `terms`, and which are discrete or made of a discrete one."""
    columns = np.sort(np.concatenate([design.terms[term] for term in terms]))
    is_discrete, reads = find_discrete(exog[:, columns]), design.reads
    discrete = [reads[term] for term in terms if is_discrete[np.isin(columns, design.terms[term])].all()]
    made = [term for term in reads if any(reads[term] >= each for each in discrete)]
    if loose := [term for term in made if term not in terms and term not in exogenous.terms]:
        raise ValueError(
            f"{listing(loose)} is made of a discrete endogenous regressor, so it needs instruments of its "
            "own. Write it as in '[d + d:x ~ z + z:x]'."
        )
    return columns, np.isin(columns, np.concatenate([_none(), *(design.terms[term] for term in made)]))


def with_instruments(
    data: "ModelData", first: "ModelData", endogenous: IntArray, by_moment: BoolArray, terms: Sequence[str]
) -> "ModelData":
    """`data` with a copy of the `first` stage for each endogenous column. The instruments are its `terms`."""
    instruments, names = _excluded(first, terms), [data.names[j] for j in endogenous]
    if len(instruments) < len(endogenous):
        given = np.concatenate([first.regressors.terms[term] for term in terms])
        idle = [first.names[j] for j in np.setdiff1d(given, instruments)]
        why = f" The regressors, fixed effects or other instruments already hold {listing(idle)}." * bool(
            idle
        )
        raise ValueError(
            f"Too few instruments: {len(instruments)} for {len(endogenous)} endogenous "
            f"column{'s' * (len(names) > 1)}, {listing(names)}. Each needs one of its own.{why}"
        )
    rows = _rows_among(data, first)
    order = np.argsort(rows)[np.count_nonzero(rows < 0) :]
    stages = [
        replace(
            first,
            outcome=Outcome(name=name, event=None, family=Family(), is_family_given=True),
            observations=replace(
                first.observed, sample=replace(first.sample, endog=read_only(data.observed.exog[order, j]))
            ),
        )
        for name, j in zip(names, endogenous, strict=True)
    ]
    return _joined(data, Stages(stages, instruments, endogenous, by_moment), rows)


def with_selection(data: "ModelData", first: "ModelData") -> "ModelData":
    """`data`, whose rows are those where the outcome of the `first` stage is 1."""
    design, used = cast(FormulaDesign, first.regressors.design), data.variables
    terms = [term for term, reads in design.reads.items() if reads - used]
    excluded, rows = _excluded(first, terms), _rows_among(data, first)
    if len(excluded) and (data.observed.factors is not None or len(data.estimable) < data.nobs / 2):
        # A copy of a regressor under another name, or a variable that the fixed effects absorb, is no help.
        seen = rows >= 0
        both = np.hstack([data.sample.exog[seen], first.observed.exog[rows[seen]][:, excluded]])
        span = find_span_within(both, np.arange(both.shape[1]), data.observed.baseline.take(seen).factors)
        excluded = excluded[span.columns[span.columns >= len(data.estimable)] - len(data.estimable)]
    if not len(excluded):
        raise ValueError(
            "The selection equation has no excluded variable: the outcome's equation holds all of "
            f"{listing(design.reads)}. Without a variable that moves {first.outcome.name!r} but not "
            f"{data.outcome.name!r}, selection cannot be told from the link."
        )
    return _joined(data, Stages([first], excluded), rows)


def with_controls(
    data: "ModelData", values: FloatArray, sources: IntArray, outside: BoolArray, curved: BoolArray
) -> "ModelData":
    """`data` with the control `values` of the stages `sources`, on the given sides of the link."""
    stages, seen, regressors = cast(Stages, data.stages), data.observed, data.regressors
    added = len(data.names) + np.arange(len(sources))
    names = [
        f"control({stages.first[k].outcome.name}{', second' * (k in sources[:place])})"
        for place, k in enumerate(sources)
    ]
    regressors = replace(
        regressors,
        design=cast(FormulaDesign, regressors.design).widened(names),
        linear=np.append(regressors.linear, added[outside]),
        smooths=(*regressors.smooths, *(Smooth(j, j) for j in added[curved, None])),
        controls=added,
    )
    exog = read_only(np.vstack([seen.exog.T, values.T]).T)
    discrete = np.append(seen.sample.discrete, np.zeros(len(added), bool))
    return _resized(replace(data, regressors=regressors), sources, exog, [*data.estimable, *added], discrete)


def without_controls(data: "ModelData") -> "ModelData":
    """The inverse of `with_controls`."""
    if not len(added := data.regressors.controls):
        return data
    regressors, width = data.regressors, added[0]
    regressors = replace(
        regressors,
        design=cast(FormulaDesign, regressors.design).narrowed(width),
        linear=regressors.linear[regressors.linear < width],
        smooths=tuple(term for term in regressors.smooths if term.columns[0] < width),
        controls=_none(),
    )
    own = slice(-len(added))
    parts = data.observed.exog[:, own], data.estimable[own], data.sample.discrete[own]
    return _resized(replace(data, regressors=regressors), _none(), *parts)


def _resized(
    data: "ModelData",
    sources: IntArray,
    exog: FloatArray,
    estimable: Sequence[int] | IntArray,
    discrete: BoolArray,
) -> "ModelData":
    estimable = np.asarray(estimable)
    fitted = read_only(exog[:, estimable]) if len(estimable) < exog.shape[1] else exog
    sample = replace(data.sample, exog=fitted, discrete=read_only(discrete))
    return replace(
        data,
        identification=replace(data.identification, estimable=estimable),
        observations=replace(data.observed, sample=sample, exog=exog),
        stages=replace(cast(Stages, data.stages), sources=sources),
    )


def _excluded(first: "ModelData", terms: Sequence[str]) -> IntArray:
    """The columns of `terms` that add something to the other columns of the `first` stage."""
    given = np.sort(np.concatenate([_none(), *(first.regressors.terms[term] for term in terms)]))
    if not first.omitted:
        return given
    order = np.concatenate([np.setdiff1d(np.arange(len(first.names)), given), given])
    span = find_span_within(first.observed.exog[:, order], np.arange(len(order)), first.observed.factors)
    return np.intersect1d(order[span.columns], given)


def _rows_among(data: "ModelData", first: "ModelData") -> IntArray:
    return pd.Index(first.observed.table.rows.kept).get_indexer(data.observed.table.rows.kept)


def _joined(data: "ModelData", stages: Stages, rows: IntArray) -> "ModelData":
    if data.outcome.levels:
        raise ValueError(
            f"The ordered outcome {data.outcome.name!r} takes no instruments or observed=. Compare it with "
            "one level, or score the levels with numbers."
        )
    return replace(data, stages=stages, observations=replace(data.observed, first_rows=rows))
