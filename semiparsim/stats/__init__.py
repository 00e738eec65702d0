"""Array-only building blocks."""

from semiparsim.stats.bandwidth import sheather_jones
from semiparsim.stats.clime import clime, solve_clime
from semiparsim.stats.distance import conditional_distance_correlation, distance_correlation
from semiparsim.stats.kendall import kendall_matrix
from semiparsim.stats.regression_bandwidth import ruppert_sheather_wand

__all__ = [
    "clime",
    "conditional_distance_correlation",
    "distance_correlation",
    "kendall_matrix",
    "ruppert_sheather_wand",
    "sheather_jones",
    "solve_clime",
]
