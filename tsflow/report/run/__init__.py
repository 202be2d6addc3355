"""The report of one run. It opens with the answer."""

from collections.abc import Iterator, Sequence

from tsflow.report import text
from tsflow.report.blocks import Block, Headline, Page, Picker, Section
from tsflow.report.common import run_facts, setup_section, warnings_section
from tsflow.report.run import attention, errors, forecasts, leaderboards
from tsflow.report.run.events import event_headlines, events_section
from tsflow.report.run.lines import SeriesLines
from tsflow.report.run.plans import plan_sections
from tsflow.report.run.residuals import fit_blocks, volatility_charts
from tsflow.report.run.selection import Selection
from tsflow.report.run.update import changes_section, update_headlines
from tsflow.rundir.run import Run
from tsflow.scoring.leaderboard import SIGNIFICANT
from tsflow.scoring.verdict import margin


def run_page(run: Run, series: Sequence[str] = (), share: float = 1.0) -> Page:
    selection, info = Selection(run, series, share), run.info
    lines, holding = SeriesLines(selection), selection.holding
    answer, *detail = info.get("verdict_sentences") or _verdict_of_format_1(run)
    counts = {"model": len(selection.board) * selection.is_tested, "fold": len(info["folds"])}
    backtests = [
        *forecasts.backtest_blocks(lines),
        *leaderboards.series_scores(selection),
        *(chart for fit in selection.fits for chart in volatility_charts(selection, fit)),
    ]
    states = attention.state_remarks(selection.overview, holding.held)
    fits = [block for fit in selection.fits for block in fit_blocks(lines, fit)]
    return Page(
        kind="Forecast report",
        title=info["name"],
        facts=[*run_facts(run), *(text.count(count, noun) for noun, count in counts.items() if count)],
        answer=answer,
        detail=text.sentences(*detail),
        headlines=[*_headlines(selection), *update_headlines(selection), *event_headlines(selection)],
        sections=[
            Section("Needs attention", [one.table for one in selection.flagged]),
            Section("Series", list(_series_table(selection))),
            Section("Forecast", [states, *forecasts.forecast_blocks(lines)]),
            changes_section(lines),
            *plan_sections(lines),
            events_section(selection),
            Section("Backtests", backtests),
            Section("Leaderboard", list(_ranking(selection))),
            Section("The fit", fits and [*fits, holding.brief_note("the checks of each fit")]),
            warnings_section(run.warnings),
            setup_section(run),
        ],
        pickers=[
            holding.picker,
            Picker("model", "Model", selection.models, selection.models.index(selection.model)),
        ],
        warnings=len(run.warnings),
        unit=selection.unit,
    )


def _series_table(selection: Selection) -> Iterator[Block]:
    if selection.holding.total == 1:
        return
    horizon = selection.horizon
    recent = selection.data.last(horizon) if horizon else selection.data
    coming = selection.forecasts[selection.model].last(horizon)
    means = {"Recent mean" if horizon else "Mean": recent.means(recent["value"])}
    means["Forecast mean"] = coming.means(coming["forecast"])
    over = f"Means are over {text.count(horizon, selection.period)}." if horizon else ""
    yield selection.overview.table(
        selection.holding.held, means, text.sentences(over, selection.holding.note)
    )


def _ranking(selection: Selection) -> Iterator[Block]:
    if not selection.is_tested:
        return
    yield from leaderboards.leaderboards(selection)
    yield from leaderboards.level_tables(selection)
    yield from leaderboards.quantile_tables(selection)
    yield from errors.error_charts(selection)
    yield from errors.coverage_charts(selection)
    yield from errors.grid_charts(selection)
    yield from leaderboards.aic_tables(selection)


def _verdict_of_format_1(run: Run) -> Iterator[str]:
    yield run.info["verdict"]
    if (model := run.info["forecast_model"]) not in (None, run.winner):
        yield f"forecast.csv holds {model}, since forecast.model names it."


def _headlines(selection: Selection) -> list[Headline]:
    if not selection.is_tested:
        return []
    best, metric = selection.board[0], selection.metric
    figures = [Headline("Winner", best["model"], text.named_score(metric, best[metric]))]
    used = next((row for row in selection.board if row["model"] == selection.model), best)
    if used is not best:
        figures.append(Headline("Forecast by", used["model"], text.named_score(metric, used[metric])))
    theirs = (selection.info.get("baseline") or {}).get("score")
    if theirs is not None and selection.baseline != best["model"]:
        detail = f"{selection.baseline}: {text.metric_value(metric, theirs)}"
        figures.append(Headline("Against the baseline", margin(best[metric], theirs, metric), detail))
    rivals = {row["model"]: row for row in selection.board[1:] if row["rank"]}
    if rival := rivals.get(selection.baseline) or next(iter(rivals.values()), None):
        p = rival["p_vs_best"]
        answer = "Cannot tell" if p is None else "Yes" if p < SIGNIFICANT else "No"
        detail = "too few errors to test" if p is None else text.p_equals(p)
        figures.append(Headline("Is its lead significant?", answer, f"over {rival['model']}; {detail}"))
    if f"test_{metric}" in best:
        value = text.metric_value(metric, best[f"test_{metric}"])
        figures.append(Headline("On the test folds", value, "which played no part in the choice"))
    coverages = [name for name in best if name.startswith("coverage_")]
    for name in sorted(coverages, key=lambda name: name == "coverage_95")[-1:]:
        label = f"The {name.removeprefix('coverage_')}% interval held"
        detail = f"of the actuals in {used['model']}'s backtests"
        figures.append(Headline(label, text.percent(used[name], digits=0), detail))
    return figures
