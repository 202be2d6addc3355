"""Carries what-ifs through an ensemble, and shares a forecast out among its drivers."""

from collections.abc import Mapping

import numpy as np

from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.backtest.what_ifs import WITHOUT, points_of, points_table, scenario_tables
from tsflow.combine.ensemble import combine, combine_points
from tsflow.combine.weights import Evidence, member_weights
from tsflow.core.arrays import Floats
from tsflow.engine.step import Tables
from tsflow.models.ensemble import Ensemble


def combine_with_what_ifs(
    ensemble: Ensemble, by_member: Mapping[str, Tables], layout: Layout, evidence: Evidence
) -> Tables:
    """Each what-if is mixed as the plain forecast is. A member without it gives its plain forecast."""
    combined, asked = combine(ensemble, by_member, layout, evidence), set().union(*by_member.values())
    for name in scenario_tables(asked):
        swapped = {
            member: own | {"forecasts": own.get(name, own["forecasts"])} for member, own in by_member.items()
        }
        combined[name] = combine(ensemble, swapped, layout, evidence)["forecasts"]
    if WITHOUT in asked:
        members = {name: Predictions.from_tables(tables) for name, tables in by_member.items()}
        weights = member_weights(ensemble, members, layout, evidence)[:, layout.row_origin]
        plain = [member.marginals.point[:, None] for member in members.values()]
        without = [
            points_of(own[WITHOUT]) if WITHOUT in own else point
            for own, point in zip(by_member.values(), plain, strict=True)
        ]
        changed, unchanged = (
            combine_points(ensemble, list(members), np.array(np.broadcast_arrays(*points)), weights)
            for points in (without, plain)
        )
        point = combined["forecasts"]["point"].to_numpy()
        combined[WITHOUT] = points_table(point[:, None] + (changed - unchanged))
    return combined


def shared_out(forecast: Floats, without: Floats) -> tuple[Floats, Floats]:
    """The baseline, and (rows, drivers) effects that add up to the forecast with it.

    `without` has the forecast with each driver at its usual values, then with all at theirs. What the drivers
    do only together is shared in proportion to what each does alone. Where none does anything alone, as on a
    holiday that is also a closed day, it goes equally to those that act at any time.
    """
    baseline, alone = without[:, -1], forecast[:, None] - without[:, :-1]
    sizes = abs(alone)
    sizes = np.where(sizes.any(axis=1, keepdims=True), sizes, sizes.any(axis=0) | ~sizes.any())
    together = forecast - baseline - alone.sum(axis=1)
    return baseline, alone + together[:, None] * sizes / sizes.sum(axis=1, keepdims=True)
