"""The one scorer: forecasts and actuals in, losses out. A run and `tsflow score` both come here."""

from collections.abc import Mapping

from tsflow.scoring.metrics import Metric, Points, Tally


def score_points(metrics: Mapping[str, Metric], forecasts: Points, actuals: Points) -> Tally:
    """Each point's losses, to be grouped by series, fold or lead.

    `forecasts` has the columns of forecast.parquet. `actuals` has `actual` and the scales of `naive_scales`.
    """
    return Tally.of(metrics, {**forecasts, **actuals, "error": forecasts["forecast"] - actuals["actual"]})
