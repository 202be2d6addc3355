"""The report of one run. It opens with the answer."""

from functools import partial
from pathlib import Path

from tsflow.report import errors, forecasts, leaderboards, text
from tsflow.report.blocks import Headline, Page, Section
from tsflow.report.common import run_facts, setup_section, warnings_section
from tsflow.report.events import event_figures, events_section
from tsflow.report.page import write_sampled_page
from tsflow.report.residuals import SIGNIFICANT, fit_blocks
from tsflow.report.sample import Sample
from tsflow.rundir.run import Run


def write_run_report(folder: Path) -> None:
    """Write report.html into a run directory that has a winner."""
    write_sampled_page(partial(run_page, Run(folder)), folder / "report.html")


def run_page(run: Run, share: float = 1.0) -> Page:
    sample = Sample(run, share)
    views = sample.views
    ahead = Section(
        "Forecast", [block for view in views for block in forecasts.forecast_blocks(sample, view)]
    )
    ranking = Section(
        "Leaderboard",
        [
            leaderboards.leaderboard(sample),
            *leaderboards.level_tables(sample),
            *leaderboards.quantile_tables(sample),
            *errors.grid_charts(sample),
            *leaderboards.aic_tables(sample),
        ],
    )
    backtests = Section(
        "Backtests",
        [
            *(forecasts.backtest_block(sample, view) for view in views),
            *(chart for view in views for chart in forecasts.volatility_charts(sample, view)),
            *errors.error_charts(sample),
            *errors.coverage_charts(sample),
        ],
    )
    fit = Section("The fit", [block for view in views for block in fit_blocks(sample, view)])
    answer, *detail = run.info.get("verdict_sentences") or [run.info["verdict"]]
    return Page(
        kind="Forecast report",
        title=run.info["name"],
        facts=[
            *run_facts(run),
            text.count(len(sample.board), "model"),
            text.count(len(run.info["folds"]), "fold"),
        ],
        answer=answer,
        detail=" ".join(detail),
        figures=[*_figures(sample), *event_figures(sample)],
        sections=[
            ahead,
            events_section(sample),
            ranking,
            backtests,
            fit,
            warnings_section(run.warnings),
            setup_section(run),
        ],
        pickers=sample.pickers,
        picker_note=sample.note,
        warnings=len(run.warnings),
    )


def _figures(sample: Sample) -> list[Headline]:
    best, metric = sample.board[0], sample.metric
    figures = [
        Headline(
            "Winner", best["model"], f"{text.metric_name(metric)} {text.metric_value(metric, best[metric])}"
        )
    ]
    if sample.baseline and sample.baseline != best["model"]:
        theirs = sample.info["baseline"]["score"]
        detail = f"{sample.baseline}: {text.metric_value(metric, theirs)}"
        figures.append(Headline("Against the baseline", _lead(metric, best[metric], theirs), detail))
    rivals = [row for row in sample.board[1:] if row["rank"]]
    if rival := next(
        (row for row in rivals if row["model"] == sample.baseline), rivals[0] if rivals else None
    ):
        p = rival["p_vs_best"]
        answer = "Cannot tell" if p is None else "Yes" if p < SIGNIFICANT else "No"
        detail = "too few errors to test" if p is None else text.p_equals(p)
        figures.append(Headline("Is its lead significant?", answer, f"over {rival['model']}; {detail}"))
    if f"test_{metric}" in best:
        value = text.metric_value(metric, best[f"test_{metric}"])
        figures.append(Headline("On the test folds", value, "which played no part in the choice"))
    coverages = [name for name in best if name.startswith("coverage_")]
    for name in sorted(coverages, key=lambda name: name == "coverage_95")[-1:]:
        label = f"Its {name.removeprefix('coverage_')}% interval held"
        figures.append(Headline(label, text.percent(best[name], digits=0), "of the actuals in the backtests"))
    return figures


def _lead(metric: str, ours: float, theirs: float | None) -> str:
    if theirs is None:
        return text.BLANK
    if metric == "bias":
        ours, theirs = abs(ours), abs(theirs)
    if ours == theirs:
        return "Level"
    is_ratio = theirs > 0 and metric not in ("qlike", "bias")
    size = f"{abs(1 - ours / theirs):.0%}" if is_ratio else text.number(abs(ours - theirs), 3)
    return f"{size} {'better' if ours < theirs else 'worse'}"
