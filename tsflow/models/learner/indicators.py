"""Past regressors as leading indicators: known only up to the origin, but telling of what follows it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.models.learner.series import Cycles, Warped

MOST_INDICATORS = 3
EVIDENCE = 12.0  # the squared t statistic needed; many lags are tried, so more than a regressor needs
MOST_LAGS = 400


@dataclass(frozen=True)
class Indicators:
    """The past regressors that lead the target, each with the lag at which it tells most."""

    columns: list[int]
    lags: list[int]

    @classmethod
    def choose(cls, sample: Sequence[Warped], cycles: Cycles, reach: int) -> "Indicators":
        size, most = len(sample[0].context.past_names), min(2 * (reach + cycles.recent), MOST_LAGS)
        if not size:
            return cls([], [])
        products, squares = np.zeros((most + 1, size)), np.zeros((most + 1, size))
        for values, _, context in sample:
            errors = np.diff(cycles.innovations(values, context.past.T), axis=0, prepend=0.0)
            errors /= np.sqrt(np.mean(errors**2, axis=0)) + 1e-300
            target, others = errors[:, 0], errors[:, 1:]
            # What only repeats the target tells nothing, since its own past is known.
            others = others - np.outer(target, target @ others / target.size)
            for lag in range(1, min(most + 1, target.size // 2)):
                products[lag] += target[lag:] @ others[:-lag]
            squares += (target**2).sum() * np.mean(others**2, axis=0)
        evidence = products**2 / (squares + 1e-300)
        order = np.argsort(-evidence.max(axis=0), kind="stable")[:MOST_INDICATORS]
        columns = [column for column in order.tolist() if evidence[:, column].max() > EVIDENCE]
        return cls(columns, evidence[:, columns].argmax(axis=0).tolist())

    def features(self, past: Floats, origins: Ints, targets: Ints, recent: int) -> list[Floats]:
        """Each shaped like `targets`. A value that the origin has not seen is replaced by its last one."""
        features, last = [], np.broadcast_to(origins[:, None] - 1, targets.shape)
        for column, lag in zip(self.columns, self.lags, strict=True):
            values = past[:, column] - past[:, column].mean()
            values /= np.sqrt(np.mean(values**2)) or 1.0
            totals = np.cumulative_sum(values, include_initial=True)
            # The mean of the values that led to the level which the target has at the origin.
            stop = np.maximum(last + 1 - lag, 1)
            first = np.maximum(stop - recent, 0)
            usual, is_known = (totals[stop] - totals[first]) / (stop - first), targets - lag <= last
            change = values[np.clip(targets - lag, 0, last)] - usual
            features += [change * is_known, change * ~is_known, usual]
        return features
