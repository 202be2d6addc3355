"""A comparison beyond single scores: models over many data sets, and how the forecasts differ."""

from collections.abc import Iterator, Sequence

from tsflow.report import text
from tsflow.report.blocks import MUTED, Block, Chart, Headline, Mark, TableBlock, TextColumns
from tsflow.report.comparison.ranking import RunRanking
from tsflow.report.scores import MOST_ROWS
from tsflow.rundir.run import Row

MOST_CHARTED = 16  # models; more names would not fit under the axis


def _share(value: float | None, digits: int = 0) -> str:
    return text.percent(value and 100 * value, digits=digits)


def answer(summary: Sequence[Row]) -> tuple[str, str]:
    best = [row for row in summary if row["mean_rank"] == summary[0]["mean_rank"]]
    names, sets = " and ".join(row["model"] for row in best), text.count(summary[0]["data_sets"], "data set")
    verb = "has" if len(best) == 1 else "share"
    return (
        f"{names} {verb} the best mean rank over {sets}, {best[0]['mean_rank']:.2f}.",
        "Each set of scored points is one data set. Runs are ranked only against those that scored the same.",
    )


def headlines(ranking: RunRanking) -> Iterator[Headline]:
    for best in ranking.comparison.summary[:1] if ranking.comparison.data else ():
        for key, name in (("skill", "Skill"), ("win_rate", "Win rate")):
            interval = f"95%: {_share(best[f'{key}_lo'])} to {_share(best[f'{key}_hi'])}"
            yield Headline(f"{name} of {best['model']}", _share(best[key]), interval)


def summary_blocks(ranking: RunRanking) -> Iterator[Block]:
    if not (every := ranking.comparison.summary):
        return
    rows = every[:MOST_ROWS]
    columns: TextColumns = {"Model": [ranking.model_cell(row["model"]) for row in rows]}
    for key, heading in (("mean_rank", "Mean rank"), ("win_rate", "Win rate"), ("skill", "Skill")):
        value, low, high = (
            [text.number(row[name], like=10) if key == "mean_rank" else _share(row[name], 1) for row in rows]
            for name in (key, f"{key}_lo", f"{key}_hi")
        )
        columns |= {heading: value, f"{heading}, 95%": list(map("{} to {}".format, low, high))}
    for key, heading in (("failed", "Failed on"), ("absent", "Not run on")):
        if any(row[key] for row in rows):
            columns[heading] = [f"{row[key]} of {row['data_sets']}" for row in rows]
    note = text.sentences(
        "Skill is 1 less the geometric mean of the score over the baseline's. The win rate is the share of "
        "rivals beaten. A model that failed on a data set comes last there. Intervals resample data sets.",
        text.cut_note(len(rows), len(every), "models", "summary.csv"),
    )
    yield TableBlock.of(columns, note=note)
    marks, charted = [], [row for row in rows if not text.is_missing(row["skill"])][:MOST_CHARTED]
    for row, name in zip(charted, text.short_names([row["model"] for row in charted], 24), strict=True):
        colour = ranking.colours.get(row["model"], MUTED)
        marks.append(
            Mark("link", [name, name], [100 * row["skill_lo"], 100 * row["skill_hi"]], colour=colour, width=2)
        )
        marks.append(Mark("points", [name], [100 * row["skill"]], colour=colour, width=2.4))
    if marks:
        title, note = "Skill, with its 95% interval", text.cut_note(len(charted), len(every), "models")
        yield Chart(title=title, x_name="Model", y_name="Skill (%)", marks=marks, levels=[0], note=note)


def forecast_tables(ranking: RunRanking) -> Iterator[TableBlock]:
    """Each later run's forecast against the first run's."""
    for row in ranking.comparison.forecasts:
        largest, number = row["largest"], ranking.numbers[row["run"]]
        columns = {"Series": [one["series"] for one in largest]}
        for key, heading in (("before", "#1"), ("forecast", number), ("change", "Change")):
            columns[heading] = text.column([one[key] for one in largest])
        columns["In %"] = [text.percent(one["percent"], signed=True) for one in largest]
        net, moved = text.percent(row["percent"], signed=True), text.percent(row["moved_percent"])
        note = text.sentences(
            f"On the {text.count(row['points'], 'point')} that both forecast, the sum moved by {net},",
            f"and the points by {moved} up or down. The series that moved most are summed here.",
        )
        yield TableBlock.of(columns, title=f"{number} ({row['model']}) against #1", note=note)
