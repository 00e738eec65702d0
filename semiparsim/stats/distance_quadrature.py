"""A few kernel centres in place of one at every row.

The local distance correlation is nearly always a very smooth function of the kernel's centre, so a Gauss
rule for the rows' own distribution gives its mean over them from far fewer centres.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from semiparsim._typing import FloatArray

_PANEL = 2.0  # in bandwidths
_NODES = 16
_CHECKS = 2  # an even and an odd polynomial


class Rule(NamedTuple):
    """A function's values at `nodes`, times `mass`, give its mean."""

    nodes: FloatArray
    mass: FloatArray
    checks: FloatArray  # times these, they give its highest coefficients, which are tiny if it is smooth


def gauss_rule(points: FloatArray, mass: FloatArray) -> Rule:
    """The rule for distinct ascending `points`, in bandwidths. It is exact to degree 31 on each panel."""
    cuts = 1 + np.flatnonzero(np.diff((points - points[0]) // _PANEL))
    rules = map(_panel_rule, np.split(points, cuts), np.split(mass, cuts), strict=True)
    nodes, masses, checks = zip(*rules, strict=True)
    return Rule(np.concatenate(nodes), np.concatenate(masses), linalg.block_diag(*checks))


def _panel_rule(points: FloatArray, mass: FloatArray) -> Rule:
    """Golub and Welsch's rule: the eigenvalues of multiplication by x among orthonormal polynomials."""
    if len(points) <= _NODES:
        return Rule(points, mass, np.zeros((len(points), 0)))
    middle, half = (points[0] + points[-1]) / 2, (points[-1] - points[0]) / 2
    x = (points - middle) / half
    basis = np.linalg.qr(np.sqrt(mass)[:, None] * np.polynomial.chebyshev.chebvander(x, _NODES - 1))[0]
    nodes, vectors = np.linalg.eigh(basis.T @ (x[:, None] * basis))
    coefficients = mass.sum() * vectors[0] * vectors
    return Rule(middle + half * nodes, coefficients[0], coefficients[-_CHECKS:].T)
