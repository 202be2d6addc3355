"""`lightgbm` beside mlforecast, and what each adapter adds to its library's time.

python -m benchmarks.adapters [--m4 FOLDER] [--only lightgbm|overhead]
"""

import argparse
import json
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.competitions import Collection, load
from benchmarks.peers import run_script
from tsflow.backtest.marginals import KNOTS
from tsflow.core.arrays import Floats
from tsflow.core.calendar import Calendar
from tsflow.core.context import Context
from tsflow.data.examples import example_path
from tsflow.models.assemble import assemble
from tsflow.models.base import Model
from tsflow.models.boosting.lightgbm import LightGbm
from tsflow.models.libraries.calling import quiet
from tsflow.models.registry import parse_model

HORIZON = 12
Work = Callable[[], object]


def cpu_seconds(work: Work) -> float:
    """Child processes count too: Prophet fits in one."""
    before = os.times()
    started = time.process_time()
    work()
    after = os.times()
    return time.process_time() - started + sum(after[2:4]) - sum(before[2:4])


def beside_mlforecast(collection: Collection) -> dict[str, object]:
    """Both get the same features. The peer's figures are those of its more accurate difference."""
    cases = [(y, Context.plain(y.size, collection.horizon, collection.periods)) for y in collection.training]
    model = LightGbm()
    points: list[Floats] = []
    model.fit_batch(cases[:1])
    seconds = cpu_seconds(
        lambda: points.extend(fit.forecast(collection.horizon).point for fit in model.fit_batch(cases))
    )
    features = model.features(cases)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "training.parquet"
        collection.inner().frame().to_parquet(path)
        settings = map(json.dumps, (collection.horizon, features.cycles, features.lags, features.rolling))
        runs = run_script(Path(__file__).with_name("peer_mlforecast.py"), path, *settings).values()
    peer_mase, peer_seconds = min(
        (collection.score(run["forecasts"]).mase, run["cpu_seconds"]) for run in runs
    )
    return {
        "collection": collection.name,
        "seconds": seconds,
        "mlforecast seconds": peer_seconds,
        "MASE": collection.score(points).mase,
        "mlforecast MASE": peer_mase,
    }


def through_tsflow(options: dict[str, object], y: Floats, context: Context) -> Work:
    """What a backtest asks of a model at one origin."""
    model = parse_model(options)
    assert isinstance(model, Model)
    assembled = assemble(model)

    def work() -> object:
        (fit,) = assembled.fit_batch([(y, context)])
        if isinstance(fit, Exception):
            raise fit
        return fit.summary(), fit.forecast(HORIZON).quantiles(KNOTS)

    return work


def pairs() -> Iterator[tuple[str, Work, Work]]:
    """Each adapter, and the calls that give its library's own forecast with intervals."""
    import arch
    import tbats
    from statsmodels.tsa.api import SARIMAX, VAR, ETSModel

    returns = 100 * np.diff(np.log(pd.read_csv(example_path("sp500"))["close"].to_numpy()))
    yield (
        "garch",
        through_tsflow({"type": "garch"}, returns, Context.plain(returns.size, HORIZON)),
        lambda: arch.arch_model(returns).fit(disp="off").forecast(horizon=HORIZON),
    )

    macro = np.diff(np.log(pd.read_csv(example_path("us_macro")).iloc[:, 1:4].to_numpy()), axis=0)
    context = Context.plain(len(macro), HORIZON)._replace(past=macro[:, 1:], past_names=("spent", "invested"))
    yield (
        "var",
        through_tsflow({"type": "var"}, macro[:, 0].copy(), context),
        lambda: VAR(macro).fit(ic="aic").forecast_interval(macro, HORIZON),
    )

    y = np.log(pd.read_csv(example_path("air_passengers"))["passengers"].to_numpy())
    times = Calendar.regular("1949-01-01", "month", y.size + HORIZON).times
    monthly = Context.plain(y.size, HORIZON, (12.0,))._replace(times=times, unit="month")
    airline = {"order": (0, 1, 1), "seasonal_order": (0, 1, 1)}
    yield (
        "arima, engine: statsmodels",
        through_tsflow({"type": "arima", "engine": "statsmodels", **airline}, y, monthly),
        lambda: (
            SARIMAX(y, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12))
            .fit(disp=0)
            .get_forecast(HORIZON)
            .conf_int()
        ),
    )
    form = {"error": "add", "trend": "add", "season": "add", "damped": False}
    yield (
        "ets, engine: statsmodels",
        through_tsflow({"type": "ets", "engine": "statsmodels", **form}, y, monthly),
        lambda: (
            ETSModel(pd.Series(y), trend="add", seasonal="add", seasonal_periods=12)
            .fit(disp=False)
            .get_prediction(y.size, y.size + HORIZON - 1)
            .pred_int()
        ),
    )
    ours = {"box_cox": False, "trend": True, "damped": False, "arma": False}
    theirs = {"use_box_cox": False, "use_trend": True, "use_damped_trend": False, "use_arma_errors": False}
    for label, options, estimator in (
        ("bats", {"type": "bats"}, tbats.BATS),
        ("tbats, engine: tbats", {"type": "tbats", "engine": "tbats"}, tbats.TBATS),
    ):
        package = estimator(seasonal_periods=[12], n_jobs=1, show_warnings=False, **theirs)
        yield label, through_tsflow({**options, **ours}, y, monthly), partial(tbats_forecast, package, y)

    if find_spec("prophet"):
        from prophet import Prophet

        frame = pd.DataFrame({"ds": times})
        yield (
            "prophet",
            through_tsflow({"type": "prophet"}, y, monthly),
            lambda: Prophet().fit(frame[: y.size].assign(y=y)).predict(frame[y.size :]),
        )


def tbats_forecast(estimator: Any, y: Floats) -> object:
    return estimator.fit(y).forecast(HORIZON, confidence_level=0.95)


def overhead(label: str, adapter: Work, library: Work) -> dict[str, object]:
    """Medians of alternating runs, after one of each that loads what they need."""
    adapter()
    rounds = int(np.clip(2 / cpu_seconds(library), 3, 100))
    ours, theirs = np.median([(cpu_seconds(adapter), cpu_seconds(library)) for _ in range(rounds)], axis=0)
    return {
        "adapter": label,
        "ms": 1000 * ours,
        "library ms": 1000 * theirs,
        "added %": 100 * (ours / theirs - 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--m4", type=Path, help="the folder with m4_hourly.parquet and m4_weekly.parquet")
    parser.add_argument("--only", choices=["lightgbm", "overhead"])
    arguments = parser.parse_args()
    names = ["m3_monthly", "m3_quarterly", "m3_yearly", "m3_other", "tourism_monthly"]
    names += ["m4_hourly", "m4_weekly"] if arguments.m4 else []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        if arguments.only != "overhead":
            rows = [beside_mlforecast(load(name, arguments.m4)) for name in names]
            print(pd.DataFrame(rows).round(3).to_string(index=False))
        if arguments.only != "lightgbm":
            with quiet():
                rows = [overhead(*pair) for pair in pairs()]
            print(pd.DataFrame(rows).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
