"""What an estimator is asked, and the mean function that it fits. A column is a position in the design."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.controls import Controls
from semiparsim.fitting.recoding import Kin
from semiparsim.identification.aliasing import MOST_COLUMNS_PER_ROW
from semiparsim.inference.covariance import Covariance
from semiparsim.losses.family import Family
from semiparsim.parallel import Workers
from semiparsim.stats.absorption import renumbered
from semiparsim.stats.blocks import as_run
from semiparsim.stats.row_order import drawn, sorted_rows, standard_squares
from semiparsim.stats.spline import Spline
from semiparsim.terms.curves import Curve, Smooth, places

_TRUSTED = 0.1  # of the fitted index's range, beyond which a link may level off
_LEAST_UNITS = 30  # that a sample of whole units needs


@dataclass(frozen=True)
class Inputs:
    """The rows to fit. The masks have one entry per column."""

    endog: FloatArray
    exog: FloatArray
    weights: FloatArray
    family: Family
    covariance: Covariance
    usable: BoolArray  # the others are left out
    linear: BoolArray  # outside the link
    discrete: BoolArray
    terms: Sequence[Kin] = ()
    may_separate: bool = False  # whether a free fit can run off to predict some rows perfectly
    baseline: Baseline = Baseline()  # noqa: RUF009 (it is frozen)
    curves: Sequence[Curve] = ()  # their columns are the last of `exog`
    controls: IntArray = field(default_factory=lambda: np.zeros(0, np.intp))  # columns from a first stage

    @property
    def width(self) -> int:
        """The number of the design's own columns."""
        return len(self.usable) - sum(curve.size for curve in self.curves)

    @property
    def blocks(self) -> list[IntArray]:
        """The columns of each of `curves`."""
        return places(self.curves, self.width)

    def with_curves(self, curves: Sequence[Curve]) -> Inputs:
        """With the columns of more `curves`, each on the side of the link where its variables are."""
        if not curves:
            return self
        linear = np.repeat(
            [self.linear[curve.sources[0]] for curve in curves], [curve.size for curve in curves]
        )
        return replace(
            self,
            exog=_beside(self.exog, curves),
            usable=np.append(self.usable, np.ones_like(linear)),
            linear=np.append(self.linear, linear),
            discrete=np.append(self.discrete, np.zeros_like(linear)),
            curves=(*self.curves, *curves),
        )

    def without_curves(self) -> Inputs:
        """With the design's own columns alone."""
        own = slice(self.width)
        masks = {name: getattr(self, name)[own] for name in ("usable", "linear", "discrete")}
        return replace(self, exog=self.exog[:, own], curves=(), **masks)

    def widened(self, exog: FloatArray) -> FloatArray:
        """Rows of the design with the columns of `curves`, unless they have them."""
        return exog if exog.shape[1] == len(self.usable) else _beside(exog, self.curves)

    def units(self, size: int) -> IntArray:
        """Codes 0, 1, ... of what a sample of `size` rows should keep whole.

        Those are the levels of the finest fixed effect, or the clusters, if the sample would hold enough of
        them. Otherwise they are the rows.
        """
        factors, n = self.baseline.factors, len(self.endog)
        levels = () if factors is None else (renumbered(factors.codes[factors.finest]),)
        for codes in (*levels, *self.covariance.groups):
            if (codes.max() + 1) * size >= _LEAST_UNITS * n:
                return codes
        return np.arange(n)

    @cached_property
    def order(self) -> IntArray:
        """The rows, sorted by a key that their given order, units and reference levels do not change.

        So the key has a factor's reference level too, and no product or power. Rows that tie are nearly
        always copies.
        """
        others, is_plain = [self.endog, self.weights], self.usable[: self.width].copy()
        others += [] if self.baseline.offset is None else [self.baseline.offset]
        for term in self.terms:
            is_plain[term.columns] &= not len(term.parents)
            if len(term.columns) > 1 and not len(term.parents):
                others.append(self.exog[:, as_run(term.columns)].sum(axis=1))
        keys = standard_squares(self.exog, np.flatnonzero(is_plain))
        keys += standard_squares(np.array(others).T, np.arange(len(others)))
        return sorted_rows(keys, self.covariance.groups)

    def some_rows(self, size: int) -> IntArray:
        """About `size` rows, in whole `units`."""
        if (units := self.units(size)).max() + 1 == len(units):
            return drawn(self.order, size, np.random.default_rng(0))
        order = np.random.default_rng(0).permutation(units.max() + 1)
        count = np.searchsorted(np.cumsum(np.bincount(units)[order]), size) + 1
        return np.flatnonzero(np.isin(units, order[:count]))

    def reweighted(self, weights: FloatArray) -> Inputs:
        """The rows that have positive `weights`."""
        return replace(self, weights=weights).take(np.flatnonzero(weights))

    def take(self, rows: IntArray) -> Inputs:
        """Some rows, whose weights again have a mean of 1."""
        return replace(
            self,
            endog=self.endog[rows],
            exog=self.exog[rows],
            weights=self.weights[rows] / self.weights[rows].mean(),
            covariance=self.covariance.take(rows),
            baseline=self.baseline.take(rows),
        )


def _beside(exog: FloatArray, curves: Sequence[Curve]) -> FloatArray:
    return np.vstack([exog.T, *(curve(lambda j: exog[:, j]).T for curve in curves)]).T


@dataclass(frozen=True)
class Settings:
    """The checked options of one fit."""

    targets: IntArray
    keep: IntArray
    select: bool | None = None
    link_df: float | None = None
    monotone: bool | None = None
    workers: Workers = field(default_factory=Workers)
    smooths: Sequence[Smooth] = ()
    chooses_smooths: bool = False

    def assumes_sparsity(self, inputs: Inputs) -> bool:
        """Whether the errors take it that few columns matter: if asked to, or if rows are too few."""
        most = MOST_COLUMNS_PER_ROW * inputs.baseline.free_rows(len(inputs.endog))
        is_wide = np.count_nonzero(inputs.usable[: inputs.width]) > most
        return bool(is_wide) if self.select is None else self.select


@dataclass(frozen=True)
class MeanFunction:
    """The fitted ``E[y | x]``, on the outcome scale and in the user's units. It holds no row of the data."""

    coefficients: FloatArray  # zero off the support
    center: FloatArray
    linear: BoolArray  # the columns outside the link
    spline: Spline  # from the index to the predictor
    family: Family
    offset_center: float = 0.0  # the offset that `spline` includes
    effects: FloatArray = field(default_factory=lambda: np.zeros(0))  # of all absorbed levels, centred
    curves: Sequence[tuple[Curve, FloatArray, float]] = ()  # each with its coefficients and its mean
    reach: tuple[float, float] = (-np.inf, np.inf)  # of the index on the fitted rows
    levels_off: bool = False  # whether the link stays level from a little beyond `reach`
    controls: Controls | None = None  # over which predictions average

    def of_design(self, inputs: Inputs) -> MeanFunction:
        """The same function of the design's own columns. This one has a coefficient for each curve's too."""
        own, pairs = slice(inputs.width), zip(inputs.curves, inputs.blocks, strict=True)
        curves = [
            (curve, self.coefficients[at], float(self.center[at] @ self.coefficients[at]))
            for curve, at in pairs
        ]
        return replace(
            self,
            coefficients=self.coefficients[own],
            center=self.center[own],
            linear=self.linear[own],
            curves=curves,
        )

    def index(self, exog: FloatArray) -> FloatArray:
        """``(x - center)'b`` over the columns inside the link."""
        return self._combine(exog, ~self.linear)

    def outside(self, exog: FloatArray, baseline: Baseline) -> FloatArray:
        """The same over the columns outside it, plus the offset and the fixed effects."""
        values = self._combine(exog, self.linear)
        if baseline.offset is not None:
            values += baseline.offset - self.offset_center
        return values if baseline.factors is None else values + baseline.factors.spread(self.effects)

    def predictor(self, exog: FloatArray, baseline: Baseline) -> FloatArray:
        """The link of the index plus all that is outside it."""
        return self.curve(self.index(exog)) + self.outside(exog, baseline)

    def predict(self, exog: FloatArray, baseline: Baseline) -> FloatArray:
        """The mean of the outcome, averaged over any controls (Blundell and Powell 2004)."""
        if (controls := self.controls) is None:
            return self.family.mean(self.predictor(exog, baseline))
        exog = controls.placed(exog, self.center[controls.columns])
        index, outside, means = self.index(exog), self.outside(exog, baseline), np.zeros(len(exog))
        points = np.tile(self.center, (len(controls.shares), 1))
        shifts = self._shifts(controls.placed(points, controls.values)) - self._shifts(points)
        for share, (inside, beside) in zip(controls.shares, shifts, strict=True):
            means += share * self.family.mean(self.curve(index + inside) + (outside + beside))
        return means

    def predictor_of_mean(self, exog: FloatArray, baseline: Baseline) -> FloatArray:
        """`predict` on the scale of the predictor."""
        if self.controls is None:
            return self.predictor(exog, baseline)
        return self.family.predictor(self.predict(exog, baseline))

    def averaging(self, inputs: Inputs) -> MeanFunction:
        """With the distribution of the controls of `inputs`, if it has any."""
        if not len(columns := inputs.controls):
            return self
        effects = inputs.exog[:, columns] @ self.coefficients[columns]
        return replace(self, controls=Controls.of(columns, inputs.exog, effects, inputs.weights))

    def _shifts(self, exog: FloatArray) -> FloatArray:
        return np.column_stack([self.index(exog), self.outside(exog, Baseline())])

    def link(self, index: FloatArray) -> FloatArray:
        """The mean of the outcome at `index`, with all that is outside the link at its mean."""
        return self.family.mean(self.curve(index))

    def curve(self, index: FloatArray) -> FloatArray:
        """The link on the scale of the predictor."""
        low, high = self.reach
        margin = _TRUSTED * (high - low)
        return self.spline(index.clip(low - margin, high + margin) if self.levels_off else index)

    def is_far(self, exog: FloatArray) -> BoolArray:
        """Whether each row's index lies outside `reach` by more than half of its length."""
        index, (low, high) = self.index(exog), self.reach
        return np.abs(index - index.clip(low, high)) > (high - low) / 2

    def _combine(self, exog: FloatArray, among: BoolArray) -> FloatArray:
        used = np.flatnonzero(among & (self.coefficients != 0))
        centered = exog[:, used]
        centered -= self.center[used]
        values = centered @ self.coefficients[used]
        for curve, coefficients, mean in self.curves:
            if among[curve.sources[0]]:
                values += curve(lambda j: exog[:, j]) @ coefficients - mean
        return values
