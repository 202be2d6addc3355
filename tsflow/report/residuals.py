"""The run report's look inside one fit: its coefficients, and checks of its residuals."""

import json
import math
import re
from collections.abc import Iterator

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.explore.correlation import correlogram, default_lags, ljung_box, squared_deviations, varies
from tsflow.report import text
from tsflow.report.blocks import INK, Block, Bullets, Chart, Mark, TableBlock
from tsflow.report.common import correlation_chart, line
from tsflow.report.forecasts import fitted_chart
from tsflow.report.sample import Sample, View

LEAST_RESIDUALS = 8
MOST_RESIDUALS = 100_000  # the checks use the last of a longer series
MOST_COEFFICIENTS = 40
SIGNIFICANT = 0.05
_ARMA = re.compile(r"s?(ar|ma)\d+")


def fit_blocks(sample: Sample, view: View) -> Iterator[Block]:
    """Of the fit on all the data or, where the run made none, of the last fold's."""
    if not view.fits:
        return
    last = int(view.fits["cutoff"].argmax())
    fit = {name: values[last : last + 1].tolist()[0] for name, values in view.fits.items()}
    params, errors = json.loads(fit["params"] or "{}"), json.loads(fit["std_errors"] or "{}")
    criteria = {"Log-likelihood": "loglik", "AIC": "aic", "AICc": "aicc", "BIC": "bic"}
    facts = [
        f"The fit failed: {fit['message']}" if fit["status"] == "failed" else f"Form: {fit['spec']}",
        *(["The optimiser did not converge."] if fit["status"] == "not_converged" else []),
        " · ".join(
            f"{name}\N{NO-BREAK SPACE}{fit[key]:,.2f}"
            for name, key in criteria.items()
            if not text.is_missing(fit[key])
        ),
    ]
    residuals = view.fitted.get("residual", np.empty(0))[-MOST_RESIDUALS:]
    checkable = np.sum(~np.isnan(residuals)) >= LEAST_RESIDUALS and varies(residuals)
    if checkable:
        facts += _tests(
            residuals, tuple(sample.info["periods"]), sum(bool(_ARMA.fullmatch(name)) for name in params)
        )
        if "sigma" in view.backtest:
            facts.append("These residuals are not scaled by the predicted volatility, so spells still show.")
    else:
        facts.append(_why_unchecked(sample, view))
    cutoff = text.time_labels(view.fits["cutoff"][[last]])[0]
    yield Bullets(
        title=f"{view.subject}, fitted up to {cutoff}",
        items=[fact for fact in facts if fact],
        wide=not params,
        when=view.when,
    )
    if params:
        yield _coefficients(params, errors, view, sample.info["models"][view.model] == "ensemble")
    if view.fitted and not np.isnan(view.fitted["fitted"]).all():
        yield fitted_chart(sample, view)
    if checkable:
        yield from _residual_charts(sample, view, residuals)


def _why_unchecked(sample: Sample, view: View) -> str:
    if view.fitted:
        return "Its residuals are too few, or too alike, to check."
    if any(other.fitted for other in sample.views if other.model == view.model):
        return "The run kept no residuals for this series. `details: all` keeps them for every one."
    return "The run has no residuals for this model."


def _coefficients(
    params: dict[str, float], errors: dict[str, float], view: View, are_weights: bool
) -> TableBlock:
    rows = []
    for name, value in list(params.items())[:MOST_COEFFICIENTS]:
        error = errors.get(name)
        p = math.erfc(abs(value / error) / math.sqrt(2)) if error and value is not None else None
        rows.append([name, text.number(value), *([text.number(error, 3), text.p_value(p)] if errors else [])])
    return TableBlock(
        title="Weights" if are_weights else "Coefficients",
        columns=[
            *(["Member", "Weight"] if are_weights else ["Parameter", "Estimate"]),
            *(["Std error", "p"] if errors else []),
        ],
        rows=rows,
        first_rows=6,
        note="The rest are in fits.parquet." if len(params) > MOST_COEFFICIENTS else "",
        wide=False,
        when=view.when,
    )


def _tests(residuals: Floats, periods: tuple[float, ...], arma_terms: int) -> list[str]:
    plain = ljung_box(residuals, periods, arma_terms)
    finding = "still hold a pattern" if plain.p_value < SIGNIFICANT else "look like white noise"
    lines = [f"The residuals {finding} (Ljung-Box over {plain.lags} lags, {text.p_equals(plain.p_value)})."]
    if varies(squares := squared_deviations(residuals)):
        p = ljung_box(squares, periods).p_value
        finding = "changes over time" if p < SIGNIFICANT else "looks steady"
        lines.append(f"Their size {finding} (Ljung-Box of the squares, {text.p_equals(p)}).")
    return lines


def _residual_charts(sample: Sample, view: View, residuals: Floats) -> Iterator[Chart]:
    times = view.fitted["time"]
    yield Chart(
        title="Residuals",
        x_name=text.time_axis(times),
        y_name="Actual less fitted",
        marks=[line(times, view.fitted["residual"], sample.points, "", view.colour, width=1.2)],
        levels=[0],
        size="short",
        wide=False,
        when=view.when,
    )
    yield _distribution(residuals[~np.isnan(residuals)], view)
    lags = min(default_lags(tuple(sample.info["periods"]), residuals.size), sample.points // 2)
    for title, values in (("residuals", residuals), ("squared residuals", squared_deviations(residuals))):
        if varies(values):
            plots = correlogram(values, lags)
            note = "White noise stays inside the grey band at 19 lags in 20." if values is residuals else ""
            yield correlation_chart(
                f"Autocorrelation of the {title}",
                "ACF",
                plots.acf,
                plots.band,
                view.colour,
                note=note,
                when=view.when,
            )


def _distribution(residuals: Floats, view: View) -> Chart:
    counts, edges = np.histogram(residuals, int(np.clip(1.3 * np.sqrt(residuals.size), 6, 50)))
    grid, spread = np.linspace(edges[0], edges[-1], 60), residuals.std()
    density = np.exp(-0.5 * ((grid - residuals.mean()) / spread) ** 2) / (spread * np.sqrt(2 * np.pi))
    return Chart(
        title="Their distribution, beside a normal curve",
        x_name="Residual",
        y_name="Count",
        marks=[
            Mark("bars", (edges[1:] + edges[:-1]) / 2, counts, "", view.colour, opacity=0.6),
            Mark(
                "line", grid, (density * residuals.size * (edges[1] - edges[0])).round(2), "", INK, width=1.4
            ),
        ],
        size="short",
        wide=False,
        when=view.when,
    )
