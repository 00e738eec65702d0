"""The three passes over the rows. Each takes one part, and returns sums that are small."""

from dataclasses import dataclass, field, replace

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.long.bins import BINS, bin_codes
from semiparsim.fitting.long.blocks import Block, Point
from semiparsim.fitting.long.source import ByCluster, Part, Sums, added
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import MOST_LEVERAGE
from semiparsim.stats import products
from semiparsim.stats.spline import Spline

# A row or cluster with less leverage holds less of any variance than this, and its residuals hardly shrink.
NOTABLE = 0.005


@dataclass(frozen=True)
class Survey:
    """What a Newton step needs."""

    point: Point
    inner: tuple[float, float]  # the index's inner range, which places the bins
    has_bend: bool = False
    former: Spline | None = None  # the link on its earlier knots, whose loss is also wanted

    def __call__(self, part: Part) -> Sums:
        bins, found = _Bins(self), Sums()
        for block in self.point.blocks(part, 1):
            found = added([found, self.sums(block)])
            bins.add(block)
        return added([found, bins.sums()])

    def sums(self, block: Block) -> Sums:
        """Of one block, whose table must have a spare row."""
        table = block.table[: self.point.size + 1]
        table[-1] = block.residuals
        both = products.gram(table)
        sums = {
            "gram": both[:-1, :-1],
            "score": both[-1, :-1],
            "loss": float(block.loss.rows(block.predictor).sum()),
            "squares": _dot(block.residuals, block.residuals / block.rows.weights),
        }
        if self.former is not None:
            former = block.predictor - block.value + self.former(block.u)
            sums["former loss"] = float(block.loss.rows(former).sum())
        return sums | ({"bend": block.bend()} if self.has_bend else {})


@dataclass(frozen=True)
class Spread:
    """What the errors need: each row's score, beside its terms in the outcome scale and in any averages.

    Independent rows give the Gram matrix of those, the `meat`. Clusters give their sums, and their leverage.
    """

    survey: Survey
    clusters: int
    is_weighted: bool
    lags: int  # of rows that are in time order, and all in one part
    triangle: FloatArray | None = None  # see `Block.leverage`; without it, leverages count as 0
    power: float = 0.0  # of one less the leverage, which divides the residual of an independent row
    # A row's part in the error of the outcome scale, by its bin and for a weight of 1.
    on_scale: FloatArray = field(default_factory=lambda: np.zeros(BINS))

    def __call__(self, part: Part) -> Sums:
        size, bins, found = self.survey.point.size, _Bins(self.survey), Sums()
        extra = 1 + (0 if part.sampling is None else part.sampling.shape[1])
        lagged, recent = Covariance(maxlags=self.lags), np.zeros((size + extra, self.lags))
        if self.clusters:
            codes, places = _own_clusters(part, self.clusters)
            part, pooled = replace(part, clusters=places), np.zeros((len(codes), size + extra + 1))
        for block in self.survey.point.blocks(part, extra + bool(self.clusters)):
            rows, table, design = block.rows, block.table, block.design
            leverage = block.leverage(self.triangle)
            left = 1.0 if rows.absorption is None else 1 - rows.absorption.leverage
            sums = self.survey.sums(block) | _goodness(block)
            table[size] = rows.weights * self.on_scale[bins.add(block)]
            if rows.sampling is not None:
                table[size + 1 : size + extra] = rows.sampling.T
            sums["scale squares"] = _dot(table[size], table[size])
            if self.is_weighted:
                sums["weighted"] = products.gram(design, rows.weights)
            kept = (  # the share of its error that a residual is taken to show
                np.maximum(left - leverage, 1 - MOST_LEVERAGE) ** self.power
                if rows.clusters is None
                else np.sqrt(left + 0 * leverage)
            )
            sums["kept"] = _dot(kept, kept)
            if rows.clusters is None:
                notable = np.flatnonzero(leverage > NOTABLE)
                sums["notable"] = (
                    [design[:, notable] * np.sqrt(rows.weights[notable])] if len(notable) else []
                )
                sums["leverages"] = [float((leverage / left).max())]
                design *= block.residuals / kept
                if self.lags:  # the moving sums that end in this block
                    both = np.hstack([recent, table])
                    table, recent = lagged.pool(both.T)[self.lags : -self.lags].T, both[:, -self.lags :]
                sums["meat"] = products.gram(np.ascontiguousarray(table))
            else:
                design *= block.residuals / kept
                table[-1] = leverage
                products.add_by(rows.clusters, table, np.ones(len(leverage)), pooled)
            found = added([found, sums])
        last = lagged.pool(recent.T)[self.lags :]
        rest: Sums = {"pooled": ByCluster(codes, pooled)} if self.clusters else {"meat": last.T @ last}
        return added([found, bins.sums(), rest])


@dataclass(frozen=True)
class Leverage:
    """What the jackknife and the degrees of freedom need of the clusters that are notable."""

    point: Point
    notable: IntArray  # their sorted codes
    moves: FloatArray  # how far each one's score moves the parameters
    heavy: IntArray  # for each, its place among those whose own Gram matrix is wanted; or -1
    responses: FloatArray  # from a row of the Jacobian to its weight in each estimate

    def __call__(self, part: Part) -> Sums:
        assert part.clusters is not None
        places = np.searchsorted(self.notable, np.arange(part.clusters.max(initial=0) + 1))
        places[np.append(self.notable, -1)[places] != np.arange(len(places))] = -1
        part, size = replace(part, clusters=places[part.clusters]), self.point.size
        assert part.clusters is not None
        if np.mean(is_notable := part.clusters >= 0) < 0.5:
            part = part[is_notable]
        # The other rows add to a last cluster, which is dropped.
        count, moves = len(self.notable) + 1, np.vstack([self.moves, np.zeros(size)])
        own, shares = np.zeros((count, size)), np.zeros((count, len(self.responses)))
        grams, heavy = np.zeros((self.heavy.max() + 1, size, size)), np.append(self.heavy, -1)
        for block in self.point.blocks(part, len(self.responses)):
            codes, design = block.rows.clusters, block.design
            assert codes is not None
            if self.heavy.min() < 0:
                products.add_by(codes, design, products.dot_by(codes, design, moves), own)
            if len(grams):
                products.add_grams(heavy[codes], design, grams)
            weights = products.mapped(self.responses, design, block.table[size:])
            products.add_by(codes, np.square(weights, out=weights), np.array(block.rows.weights), shares)
        return {"own": own[:-1], "shares": shares[:-1], "grams": grams}


class _Bins:
    """Gathers what `on_bins` reads."""

    def __init__(self, survey: Survey) -> None:
        self._inner, self._masses, self._squares = survey.inner, np.zeros(BINS), np.zeros(BINS)
        self._sums = np.zeros((BINS, len(survey.point.columns)))
        self._ends: list[tuple[float, FloatArray]] = []

    def add(self, block: Block) -> IntArray:
        codes, weights = bin_codes(block.u, *self._inner), np.array(block.rows.weights)
        self._masses += np.bincount(codes, weights, BINS)
        self._squares += np.bincount(codes, weights * block.u**2, BINS)
        products.add_by(codes, block.x, weights, self._sums)
        self._ends += [(block.u[row], block.x[:, row].copy()) for row in (block.u.argmin(), block.u.argmax())]
        return codes

    def sums(self) -> Sums:
        ends = [row for _, row in sorted(self._ends, key=lambda end: end[0])]
        sums = {"masses": self._masses, "bins": self._sums, "index squares": self._squares}
        return sums | {"ends": ends[:1] + ends[-1:]}


def _own_clusters(part: Part, count: int) -> tuple[IntArray, IntArray]:
    """The clusters that the part keeps sums for, and each row's place among them."""
    assert part.clusters is not None
    if count <= len(part.clusters):
        return np.arange(count), part.clusters
    return np.unique(part.clusters, return_inverse=True)


def _dot(one: FloatArray, two: FloatArray) -> float:
    """Without BLAS, whose threads would compete with those of the parts."""
    return float(np.einsum("i,i", one, two))


def _goodness(block: Block) -> Sums:
    """For R-squared, the deviance and the centre of the offset; on the standard scale."""
    point, rows, family, y = block.point, block.rows, block.loss.family, block.loss.y
    means, weights = family.mean(block.predictor), rows.weights
    with np.errstate(all="ignore"):  # a Gamma zero has an infinite deviance
        deviances = family.deviance(y, means)
    terms = {"y": y, "size": np.abs(y), "y squared": y * y, "errors": (y - means) ** 2, "deviance": deviances}
    if rows.offset is not None:
        centered = rows.offset - point.offset_center
        terms["offset"] = np.exp(centered) if family.link == "log" else centered
    return {name: _dot(weights, values) for name, values in terms.items()}
