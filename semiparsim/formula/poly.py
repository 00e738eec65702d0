"""``poly(x, degree)``: orthogonal polynomials, as in R."""

import numbers
from typing import Any

import numpy as np
import patsy

from semiparsim._typing import FloatArray


class _Poly:
    """Forsythe's (1957) recurrence ``p[k+1] = (x - a[k]) p[k] - (n[k] / n[k-1]) p[k-1]``.

    Here n[k] is the sum of the squares of p[k] over the fitted rows, and a[k] the mean of x weighted by them.
    """

    centers: list[float]
    norms: list[float]

    def memorize_chunk(self, x: Any, degree: int = 1, raw: bool = False) -> None:
        values = np.asarray(x, dtype=float)
        if not (isinstance(degree, numbers.Integral) and 1 <= degree < len(np.unique(values))):
            raise ValueError(
                f"the degree must be a positive integer below the number of values; got {degree!r}."
            )
        self.centers, self.norms = [], [1.0, float(len(values))]
        for _ in range(degree):
            squares = self._polynomials(values)[-1] ** 2
            self.centers.append(float(values @ squares / squares.sum()))
            self.norms.append(float(np.sum(self._polynomials(values)[-1] ** 2)))

    def memorize_finish(self) -> None:
        pass

    def transform(self, x: Any, degree: int = 1, raw: bool = False) -> FloatArray:
        values = np.asarray(x, dtype=float)
        if raw:
            return values[:, None] ** np.arange(1, degree + 1)
        return np.column_stack(self._polynomials(values)[1:]) / np.sqrt(self.norms[2:])

    def _polynomials(self, x: FloatArray) -> list[FloatArray]:
        found = [np.zeros_like(x), np.ones_like(x)]
        for center, earlier, norm in zip(self.centers, self.norms, self.norms[1:], strict=False):
            found.append((x - center) * found[-1] - norm / earlier * found[-2])
        return found[1:]


poly = patsy.stateful_transform(_Poly)
