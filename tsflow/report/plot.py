"""The report's forecast chart as a Plotly figure, for notebooks."""

import html
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from tsflow.core.errors import InputError
from tsflow.report.blocks import Mark, values_of
from tsflow.report.page import ASSETS
from tsflow.report.run.forecasts import backtest_chart, forecast_chart
from tsflow.report.run.lines import SeriesLines
from tsflow.report.run.selection import Selection
from tsflow.rundir.run import Run


def forecast_figure(run: Run, series: str | None = None) -> go.Figure:
    """Of the named series, or else the largest. A run without a forecast shows its backtests."""
    if run.info["kind"] != "run":
        raise InputError(
            f"this is no single run (kind: {run.info['kind']}).", "For a sweep, plot one of `.runs`."
        )
    selection = Selection(run, () if series is None else [str(series)], alone=True)
    draw = forecast_chart if run.info["forecast_model"] else backtest_chart
    chart = draw(SeriesLines(selection), selection.model)
    # The style sheet names each colour for light paper first.
    styles = re.findall(r"--([\w-]+): (#\w{6})", (ASSETS / "report.css").read_text(encoding="utf-8"))
    marks = [mark for mark in chart.marks if len(values_of(mark.x, 0))]
    figure = go.Figure([trace for mark in marks for trace in _traces(mark, dict(styles[::-1]))])
    title = chart.title + f" for {selection.names[0]}" * (selection.holding.total > 1)
    figure.update_layout(title=_plain(title), template="plotly_white", hovermode="x unified")
    figure.update_layout(xaxis_title=chart.x_name, yaxis_title=_plain(chart.y_name))
    for start in values_of(chart.recent, 0).tolist():
        figure.update_xaxes(range=[start, max(values_of(mark.x, 0).tolist()[-1] for mark in marks)])
    for span in chart.spans:
        x0, x1 = np.array([span.start, span.end]).tolist()
        label = {"text": _plain(span.label), "textposition": "top left"}
        figure.add_shape(
            x0=x0,
            x1=x1,
            yref="paper",
            y0=0,
            y1=1,
            fillcolor="rgba(128,128,128,0.14)",
            line={"width": int(x0 == x1), "dash": "dot"},
            label=label,
        )
    return figure


def _plain(text: str) -> str:
    """Plotly reads a little HTML in its labels, and users' text must stay text."""
    return html.escape(text, quote=False)


def _traces(mark: Mark, colours: dict[str, str]) -> Iterator[go.Scatter]:
    x, y = values_of(mark.x, 0), values_of(mark.y, 0)
    colour = "rgba({},{},{},{})".format(*hex_to_rgb(colours[mark.colour]), round(mark.opacity, 2))
    common: dict[str, Any] = {"x": x, "name": _plain(mark.name), "legendgroup": mark.name, "mode": "lines"}
    if mark.upper is not None:
        edge = {"width": 0, "color": colour}
        yield go.Scatter(y=y, line=edge, showlegend=False, **common)
        yield go.Scatter(y=values_of(mark.upper, 0), line=edge, fill="tonexty", fillcolor=colour, **common)
        return
    yield go.Scatter(
        y=y,
        line={"color": colour, "width": mark.width, "dash": "dot" if mark.dashed else "solid"},
        marker={"color": colour},
        visible="legendonly" if mark.hidden else True,
        showlegend=bool(mark.name),
        hoverinfo="skip" if mark.kind == "link" else None,
        **common
        | {"mode": "markers" if mark.kind == "points" else "lines+markers" if mark.dotted else "lines"},
    )
