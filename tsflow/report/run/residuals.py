"""The run report's look inside one fit: its coefficients, and checks of its residuals."""

import re
from collections.abc import Iterator

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.exploration.correlation import correlogram, default_lags, ljung_box, squared_deviations, varies
from tsflow.report import text
from tsflow.report.blocks import INK, MUTED, Block, Bullets, Chart, Mark, TableBlock
from tsflow.report.common import correlation_chart, line
from tsflow.report.run.lines import SeriesLines
from tsflow.report.run.selection import Fit, Selection
from tsflow.report.thinning import extremes, recent_in_full
from tsflow.rundir.coefficients import Coefficient, coefficients
from tsflow.scoring.leaderboard import SIGNIFICANT

LEAST_RESIDUALS = 8  # a histogram or a correlogram of fewer says nothing
MOST_RESIDUALS = 100_000  # the checks use the last of a longer series
MOST_COEFFICIENTS = 40  # a model with Fourier terms may have hundreds
_ARMA = re.compile(r"s?(ar|ma)\d+")


def fit_blocks(lines: SeriesLines, fit: Fit) -> Iterator[Block]:
    """Of the fit on all the data or, where the run made none, of the last fold's."""
    if not fit.fits:
        return
    selection = lines.selection
    last = int(fit.fits["cutoff"].argmax())
    row = {name: values[last : last + 1].tolist()[0] for name, values in fit.fits.items()}
    params = coefficients(row)
    criteria = {"Log-likelihood": "loglik", "AIC": "aic", "AICc": "aicc", "BIC": "bic"}
    facts = [
        f"The fit failed: {row['message']}" if row["status"] == "failed" else f"Form: {row['spec']}",
        *(["The optimiser did not converge."] if row["status"] == "not_converged" else []),
        " · ".join(
            f"{name}\N{NO-BREAK SPACE}{row[key]:,.2f}"
            for name, key in criteria.items()
            if not text.is_missing(row[key])
        ),
    ]
    # On the original scale a transform such as `log` would leave a pattern that the model does not have.
    every = fit.fitted.get("model_residual", fit.fitted.get("residual", np.empty(0)))
    residuals = every[-MOST_RESIDUALS:]
    checkable = np.sum(~np.isnan(residuals)) >= LEAST_RESIDUALS and varies(residuals)
    if checkable:
        arma_terms = sum(bool(_ARMA.fullmatch(one.name)) for one in params)
        facts += _tests(residuals, tuple(selection.info["periods"]), arma_terms)
        if "model_residual" not in fit.fitted:
            facts.append(
                "This older run kept residuals only on the original scale, after any transform was undone."
            )
        elif not np.allclose(every, fit.fitted["residual"], atol=0, equal_nan=True):
            facts.append("The residuals are on the model's own scale, where its transforms put the series.")
        if "sigma" in fit.backtest:
            facts.append("These residuals are not scaled by the predicted volatility, so spells still show.")
    else:
        facts.append(_why_unchecked(selection, fit))
    cutoff = text.time_labels(fit.fits["cutoff"][[last]], selection.unit)[0]
    yield Bullets(
        title=f"{fit.model}, fitted up to {cutoff}" + "," * (selection.holding.total > 1),
        names_series=True,
        items=[fact for fact in facts if fact],
        wide=not params,
        when=fit.when,
    )
    if params:
        yield _coefficient_table(params, fit, selection.info["models"][fit.model] == "ensemble")
    if fit.fitted and not np.isnan(fit.fitted["fitted"]).all():
        yield _fitted_chart(lines, fit)
    if checkable:
        yield from _residual_charts(selection, fit, every)


def _why_unchecked(selection: Selection, fit: Fit) -> str:
    if fit.fitted:
        return "Its residuals are too few, or too alike, to check."
    if any(other.fitted for other in selection.fits if other.model == fit.model):
        return "The run kept no residuals for this series. `details: all` keeps them for every one."
    return "The run has no residuals for this model."


def _fitted_chart(lines: SeriesLines, fit: Fit) -> Chart:
    selection, times, fitted = lines.selection, fit.fitted["time"], fit.fitted["fitted"]
    rows = recent_in_full(fit.data["value"][-times.size :], selection.points)
    return lines.over_actuals(
        [Mark("line", times[rows], fitted[rows], f"{fit.model}, fitted", fit.colour, width=1.6)],
        min(400, selection.points // 2),
        "One-step predictions of the fit on all the data. They flatter the model, so judge it by backtests.",
        title=f"Fitted values of {fit.model}",
        when=fit.when,
    )


def volatility_charts(selection: Selection, fit: Fit) -> Iterator[Chart]:
    if "sigma" not in (backtest := fit.backtest):
        return
    order = np.lexsort((backtest["lead"], backtest["time"]))
    rows, most = order[np.unique(backtest["time"][order], return_index=True)[1]], selection.points // 2
    times, errors = backtest["time"][rows], np.abs(backtest["actual"] - backtest["forecast"])[rows]
    shown = extremes(errors, most)
    marks = [
        Mark("points", times[shown], errors[shown], "Size of the error", MUTED, width=1, opacity=0.7),
        line(times, backtest["sigma"][rows], most, "Predicted standard deviation", fit.colour, width=2),
    ]
    if ahead := fit.forecast:
        marks.append(line(ahead["time"], ahead["sigma"], most, "Ahead", fit.colour, dashed=True, width=2))
    yield Chart(
        title=f"Volatility of {fit.model}",
        names_series=True,
        x_name=text.time_axis(selection.unit),
        y_name="Standard deviation",
        marks=marks,
        from_zero=True,
        note="From the backtests. About two errors in three should lie under the line.",
        when=fit.when,
    )


def _coefficient_table(every: list[Coefficient], fit: Fit, are_weights: bool) -> TableBlock:
    title, name, estimate = (
        ("Weights", "Member", "Weight") if are_weights else ("Coefficients", "Parameter", "Estimate")
    )
    shown = every[:MOST_COEFFICIENTS]
    columns = {name: [one.name for one in shown], estimate: [text.number(one.estimate) for one in shown]}
    if any(one.std_error is not None for one in every):
        columns["Std error"] = [text.number(one.std_error, 3) for one in shown]
        columns["p"] = [text.p_value(one.p) for one in shown]
    note = text.cut_note(len(shown), len(every), "rows", "fits.parquet")
    return TableBlock.of(columns, title=title, first_rows=6, note=note, wide=False, when=fit.when)


def _tests(residuals: Floats, periods: tuple[float, ...], arma_terms: int) -> list[str]:
    plain = ljung_box(residuals, periods, arma_terms)
    finding = "still hold a pattern" if plain.p_value < SIGNIFICANT else "look like white noise"
    lines = [f"The residuals {finding} (Ljung-Box over {plain.lags} lags, {text.p_equals(plain.p_value)})."]
    if varies(squares := squared_deviations(residuals)):
        p = ljung_box(squares, periods).p_value
        finding = "changes over time" if p < SIGNIFICANT else "looks steady"
        lines.append(f"Their size {finding} (Ljung-Box of the squares, {text.p_equals(p)}).")
    return lines


def _residual_charts(selection: Selection, fit: Fit, every: Floats) -> Iterator[Chart]:
    times, residuals = fit.fitted["time"], every[-MOST_RESIDUALS:]
    yield Chart(
        title="Residuals",
        x_name=text.time_axis(selection.unit),
        y_name="Residual",
        marks=[line(times, every, selection.points, "", fit.colour, width=1.2)],
        levels=[0],
        size="short",
        wide=False,
        when=fit.when,
    )
    yield _distribution(residuals[~np.isnan(residuals)], fit)
    lags = min(default_lags(tuple(selection.info["periods"]), residuals.size), selection.points // 2)
    for name, values in (("residuals", residuals), ("squared residuals", squared_deviations(residuals))):
        if varies(values):
            plots = correlogram(values, lags)
            note = "White noise stays inside the grey band at 19 lags in 20." if values is residuals else ""
            title = f"Autocorrelation of the {name}"
            yield correlation_chart(title, "ACF", plots.acf, plots.band, fit.colour, note=note, when=fit.when)


def _distribution(residuals: Floats, fit: Fit) -> Chart:
    counts, edges = np.histogram(residuals, int(np.clip(1.3 * np.sqrt(residuals.size), 6, 50)))
    grid, spread = np.linspace(edges[0], edges[-1], 60), residuals.std()
    density = np.exp(-0.5 * ((grid - residuals.mean()) / spread) ** 2) / (spread * np.sqrt(2 * np.pi))
    expected = density * residuals.size * (edges[1] - edges[0])
    return Chart(
        title="Their distribution, beside a normal curve",
        x_name="Residual",
        y_name="Count",
        marks=[
            Mark("bars", (edges[1:] + edges[:-1]) / 2, counts, "", fit.colour, opacity=0.6),
            Mark("line", grid, expected.round(2), "", INK, width=1.4),
        ],
        size="short",
        wide=False,
        when=fit.when,
    )
