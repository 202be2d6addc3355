"""Many forecast points' distributions as arrays: what is stored of a forecast."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np
import pyarrow as pa

from tsflow.core.arrays import Bools, Floats, Ints, offsets_of

normal_score = NormalDist().inv_cdf

# The usual interval ends are knots, so they are exact. Between knots, quantiles are linear in the score.
_LOWER = [normal_score(p) for p in (1e-5, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.375)]
KNOTS = np.array([*_LOWER, 0.0, *(-z for z in reversed(_LOWER))])
_MEDIAN = KNOTS.size // 2


@dataclass(frozen=True)
class Marginals:
    """A row is Gaussian, or has its quantiles at KNOTS in `grid`."""

    point: Floats
    sd: Floats  # may be NaN for a row with a grid
    has_grid: Bools
    grid: Floats  # (has_grid.sum(), KNOTS)

    @classmethod
    def gaussian(cls, point: Floats, sd: Floats) -> "Marginals":
        return cls(point, sd, np.zeros(point.size, bool), np.empty((0, KNOTS.size)))

    @classmethod
    def from_table(cls, table: pa.Table) -> "Marginals":
        quantiles = table["quantiles"].combine_chunks()
        grid = quantiles.flatten().to_numpy().reshape(-1, KNOTS.size)
        return cls(table["point"].to_numpy(), table["sd"].to_numpy(), np.diff(quantiles.offsets) > 0, grid)

    def to_table(self) -> pa.Table:
        quantiles = pa.LargeListArray.from_arrays(offsets_of(self.has_grid * KNOTS.size), self.grid.ravel())
        return pa.table({"point": self.point, "sd": self.sd, "quantiles": quantiles})

    def take(self, rows: Ints) -> "Marginals":
        has_grid = self.has_grid[rows]
        grid = self.grid[(np.cumsum(self.has_grid) - 1)[rows[has_grid]]] if self.grid.size else self.grid
        return Marginals(self.point[rows], self.sd[rows], has_grid, grid)

    def moved(self, mean: Floats) -> "Marginals":
        """The same shapes around these means, which become the point forecasts."""
        return replace(self, point=mean, grid=self.grid + (mean - self.mean)[self.has_grid, None])

    def at_knots(self) -> Floats:
        if self.has_grid.all():
            return self.grid
        quantiles = self.point[:, None] + self.sd[:, None] * KNOTS
        quantiles[self.has_grid] = self.grid
        return quantiles

    def quantile(self, z: Floats | float) -> Floats:
        """At one normal score, or one for each row."""
        values = self.point + self.sd * z
        if self.grid.size:
            z = z[self.has_grid] if isinstance(z, np.ndarray) else z
            knot = np.clip(np.searchsorted(KNOTS, z), 1, KNOTS.size - 1)
            low, high = self._around(knot)
            values[self.has_grid] = low + (high - low) * ((z - KNOTS[knot - 1]) / np.diff(KNOTS)[knot - 1])
        return values

    def score(self, values: Floats, upper: bool = False) -> Floats:
        """The normal score at which the quantile is `values`.

        Where many scores give it, as for a mass at zero: the one nearest the median, or the `upper` one.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            z = np.where(values == self.point, 0.0, (values - self.point) / self.sd)
            z[(self.sd == 0) & (values == self.point) & upper] = np.inf
            if self.grid.size:
                column = values[self.has_grid, None]
                below, up_to = (self.grid < column).sum(axis=1), (self.grid <= column).sum(axis=1)
                knot = np.clip(up_to, 1, KNOTS.size - 1)
                low, high = self._around(knot)
                between = KNOTS[knot - 1] + np.diff(KNOTS)[knot - 1] * (column[:, 0] - low) / (high - low)
                tied = KNOTS[
                    up_to - 1 if upper else np.clip(_MEDIAN, np.minimum(below, up_to - 1), up_to - 1)
                ]
                z[self.has_grid] = np.where(up_to > below, tied, between)
        return z

    def _around(self, knot: Ints) -> tuple[Floats, Floats]:
        flat = np.arange(0, self.grid.size, KNOTS.size) + knot
        return self.grid.ravel()[flat - 1], self.grid.ravel()[flat]

    @cached_property
    def mean(self) -> Floats:
        mean = self.point.copy()
        mean[self.has_grid] = np.einsum("rk,k->r", self.grid, _moment_weights()[0])
        return mean

    @cached_property
    def deviation(self) -> Floats:
        """The standard deviation of every row."""
        centred = self.grid - self.mean[self.has_grid, None]
        estimated = self.sd.copy()
        estimated[self.has_grid] = np.sqrt(np.einsum("rk,kl,rl->r", centred, _moment_weights()[1], centred))
        return np.where(np.isnan(self.sd), estimated, self.sd)


def normal_nodes() -> tuple[Floats, Floats]:
    """Scores and weights that integrate against the standard normal density."""
    z = np.linspace(-6, 6, 241)  # a twentieth of a deviation apart
    density = np.exp(-z * z / 2)
    return z, density / density.sum()


@cache
def _moment_weights() -> tuple[Floats, Floats]:
    z, weights = normal_nodes()
    basis = np.array([np.interp(z, KNOTS, unit) for unit in np.eye(KNOTS.size)])
    return np.einsum("kn,n->k", basis, weights), np.einsum("kn,n,ln->kl", basis, weights, basis)
