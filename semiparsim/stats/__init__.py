"""Array-only building blocks."""

from semiparsim.stats.bandwidth import sheather_jones
from semiparsim.stats.clime import clime, solve_clime
from semiparsim.stats.kendall import kendall_matrix

__all__ = ["clime", "kendall_matrix", "sheather_jones", "solve_clime"]
