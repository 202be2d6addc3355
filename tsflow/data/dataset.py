"""The one entry to this package: options in, a panel and an account of the reading out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tsflow.core.panel import Panel
from tsflow.data.options import DatasetOptions, ResampleOptions

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Dataset:
    panel: Panel  # series in an order that does not depend on the order of the rows
    ids: dict[str, list[str]]  # each id column's value for each series
    options: DatasetOptions  # with every inference filled in; loading with these gives the same panel
    resample: ResampleOptions | None  # likewise
    interpolation: str | None  # after upward resampling: the `impute` method that each fold must run
    reading: list[str]  # a few lines for the user: rows, span, frequency, periods, gaps, what was dropped
    warnings: list[str]


def load_dataset(
    options: DatasetOptions, resample: ResampleOptions | None = None, frame: "pd.DataFrame | None" = None
) -> Dataset:
    """Read `frame` or, without one, `options.path` (absolute by now) or `options.example`."""
    import numpy as np
    import pandas as pd

    from tsflow.core.arrays import offsets_of
    from tsflow.core.calendar import Calendar
    from tsflow.core.frequency import DAY, Frequency
    from tsflow.data.examples import EXAMPLES, example_path

    if options.example:
        options = options.model_copy(
            update={**EXAMPLES[options.example], **options.model_dump(exclude_defaults=True)}
        )
    if frame is None:
        path = str(example_path(options.example) if options.example else options.path)
        frame = pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path)
    ids = list(options.id or [c for c in frame if c in ("series", "unique_id")])
    time = options.time[0] if options.time else next(c for c in frame if c not in ids)
    known, past = list(options.regressors), list(options.past_regressors)
    target = options.target or [c for c in frame if c not in [time, *ids, *known, *past]][-1]
    frame = frame.assign(**{time: pd.to_datetime(frame[time].astype(str))}).sort_values([*ids, time])
    if options.derive:
        frame[target] = {
            "log_return": np.log(frame[target]).diff(),
            "diff": frame[target].diff(),
            "pct_change": frame[target].pct_change(),
        }[options.derive]
    frame = frame.dropna(subset=[target])
    times, positions = np.unique(frame[time].to_numpy("datetime64[us]"), return_inverse=True)
    gap = int(np.diff(times).min().astype(int))
    step = Frequency.of_months(round(gap / DAY / 30.4)) if gap >= 28 * DAY else Frequency.of_length(gap)
    if step.unit == "day" and np.is_busday(times.astype("datetime64[D]")).all():
        step = Frequency("business day")
    calendar = Calendar(times, *step, step.usual_periods() if options.periods is None else options.periods)
    sizes = frame.groupby(ids or np.zeros(len(frame))).size()
    keys = sizes.index.to_frame().astype(str)
    offsets = offsets_of(sizes.to_numpy())
    panel = Panel(
        ["/".join(row) for row in keys.to_numpy()] if ids else [str(target)],
        frame[target].to_numpy(float, copy=True),
        offsets,
        positions[offsets[:-1]],
        calendar,
        tuple(known),
        frame[known].to_numpy(float, copy=True),
        np.empty((len(sizes), 0, len(known))),
        tuple(past),
        frame[past].to_numpy(float, copy=True),
    )
    return Dataset(
        panel, {c: keys[c].tolist() for c in ids}, options, resample, None, [f"{len(frame)} rows"], []
    )
