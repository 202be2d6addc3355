"""Every registered type gives a finite forecast with ordered intervals, or fails clearly on one series."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import tsflow
from tsflow.core.calendar import Calendar
from tsflow.core.context import Context
from tsflow.core.errors import FitError
from tsflow.models.assemble import assemble
from tsflow.models.base import Model
from tsflow.models.registry import MODELS, parse_model

pytestmark = pytest.mark.filterwarnings("ignore")  # as in a run

HORIZON = 6
SCORES = np.array([-1.96, -1.28, 1.28, 1.96])
PATTERN = np.array([3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8.0])
ORDINARY = 50 + 0.3 * np.arange(41) + np.resize(PATTERN, 41) + np.random.default_rng(0).normal(size=41)


def with_gaps(*positions):
    y = ORDINARY.copy()
    y[list(positions)] = np.nan
    return y


# A method may refuse the first group, in words. It must forecast the second.
REFUSABLE = {
    "one point": np.array([5.0]),
    "two points": np.array([5.0, 7.0]),
    "five points": ORDINARY[:5],
    "one point, then a gap": np.array([5.0, np.nan, np.nan]),
    "mostly gaps": with_gaps(*(set(range(41)) - {0, 9, 17, 30})),
    "constant": np.full(30, 7.1),
    "all zeros": np.zeros(30),
    "a line": np.arange(10.0, 50, 2),
    "negative": ORDINARY - 60,
}
FORECASTABLE = {
    "ordinary": ORDINARY,
    "gaps": with_gaps(3, 15, 16, 17),
    "a gap at the end": with_gaps(39, 40),
    "zeros": np.where(np.arange(41) % 5 < 3, 0.0, ORDINARY),
    "huge": ORDINARY * 1e15,
    "tiny": ORDINARY * 1e-12,
    "high and still": ORDINARY + 1e9,
}
QUICK_OPTIONS = {
    "sklearn": {"estimator": "Ridge"},
    "statsforecast": {"model": "AutoETS"},
    "chronos": {"model": "amazon/chronos-bolt-tiny"},
    "bats": {"box_cox": False, "trend": True, "damped": False, "arma": False},
}
WRAPPED = {
    "residuals": {"type": "naive", "residuals": {"type": "arima", "order": [1, 0, 0]}},
    "volatility": {"type": "regression", "volatility": "garch"},
    "transforms": {
        "type": "drift",
        "transforms": ["outliers", "impute", "scale", "deseasonalize", "difference"],
    },
}
# The ensemble and given forecasts need the runner, and lear needs weeks of hours.
TYPES = [name for name in MODELS.names() if name not in ("ensemble", "given", "lear")]
SEASONAL = [
    "seasonal_naive",
    "arima",
    "ets",
    "theta",
    "ces",
    "tbats",
    "mstl",
    "regression",
    "fft",
    "lightgbm",
]


def built(name):
    model = parse_model(WRAPPED.get(name) or {"type": name, **QUICK_OPTIONS.get(name, {})})
    assert isinstance(model, Model)
    for library in model.libraries():
        if model.extra or library == "tbats":
            pytest.importorskip(library)
        try:
            import_module(library)
        except OSError as error:
            pytest.skip(f"{library} cannot load a system library: {error}")
    return assemble(model)


def case(y, horizon=HORIZON):
    times = Calendar.regular("2015-01-01", "month", y.size + horizon).times
    return y.copy(), Context.plain(y.size, horizon, (12.0,))._replace(times=times, unit="month")


def check(fit, y):
    forecast = fit.forecast(HORIZON)
    quantiles = forecast.quantiles(SCORES)
    is_mean = fit.summary().spec.startswith("Croston")  # of counts, so it may lie outside their quantiles
    middle = forecast.quantiles(np.zeros(1)) if is_mean else forecast.point
    ladder = np.column_stack((quantiles[:, :2], middle, quantiles[:, 2:]))
    assert ladder.shape == (HORIZON, 5)
    assert np.isfinite(ladder).all()
    assert (np.diff(ladder) >= -1e-9 * np.abs(ladder).max()).all()
    assert np.isfinite(forecast.paths(4, np.random.default_rng(0))).sum() == 4 * HORIZON
    assert fit.summary().spec
    assert isinstance(fit.std_errors(), dict)
    assert (fitted := fit.fitted_values()) is None or fitted.shape == y.shape


@pytest.mark.parametrize("name", [*TYPES, *WRAPPED])
def test_awkward_series(name, capfd):
    model, series = built(name), REFUSABLE | FORECASTABLE
    capfd.readouterr()
    cases = [case(y) for y in series.values()]
    fits = dict(zip(series, model.fit_batch(cases), strict=True))
    for (label, fit), (y, _) in zip(fits.items(), cases, strict=True):
        np.testing.assert_array_equal(y, series[label], err_msg=f"it wrote to the series: {label}")
        if isinstance(fit, FitError) and label in REFUSABLE:
            assert len(str(fit).split()) > 3
            continue
        try:
            if isinstance(fit, Exception):
                raise fit
            check(fit, y)
        except Exception as error:
            error.add_note(f"series: {label}")
            raise
    assert capfd.readouterr() == ("", "")
    for label, unit in (("huge", 1e15), ("tiny", 1e-12)):
        assert fits[label].forecast(HORIZON).point / unit == pytest.approx(
            fits["ordinary"].forecast(HORIZON).point, rel=0.02
        ), label


@pytest.mark.parametrize("name", [*TYPES, *WRAPPED])
def test_refiltering(name):
    """On the same data it changes nothing, and on more data it keeps the parameters."""
    model = built(name)
    (fit,) = model.fit_batch([case(ORDINARY[:38])])
    (same,) = model.apply_batch([fit], [case(ORDINARY[:38])])
    (later,) = model.apply_batch([fit], [case(with_gaps(39))])
    assert same.forecast(HORIZON).point == pytest.approx(fit.forecast(HORIZON).point, rel=1e-6)
    check(later, ORDINARY)
    assert later.summary().params == pytest.approx(fit.summary().params)


@pytest.mark.parametrize("name", SEASONAL)
def test_a_pattern_cut_at_41_points_continues_in_phase(name):
    (fit,) = built(name).fit_batch([case(20 + np.resize(PATTERN, 41), 12)])
    assert fit.forecast(12).point == pytest.approx(20 + np.roll(PATTERN, -5), abs=0.5)


def test_the_ensemble_on_all_of_them_in_one_run(tmp_path):
    series = REFUSABLE | FORECASTABLE
    data = pd.concat(
        pd.DataFrame(
            {"id": label, "date": pd.date_range(end="2020-12-01", periods=y.size, freq="MS"), "y": y}
        )
        for label, y in series.items()
    )
    config = {
        "dataset": {"id": "id", "time": "date", "target": "y"},
        "models": ["naive", "ensemble"],
        "validation": {"horizon": HORIZON},
    }

    run = tsflow.run(config, data, out=tmp_path / "run", cache=tmp_path / "cache", jobs=1, report=False)

    ahead = run.forecast[run.forecast["model"] == "ensemble"]
    ladder = ahead[["lo_95", "lo_80", "forecast", "hi_80", "hi_95"]].to_numpy()
    assert set(ahead["series"]) == set(series)
    assert np.isfinite(ladder).all()
    assert (np.diff(ladder) >= 0).all()
    # A stand-in is finite too, so check that the members answered, and what they said.
    assert run.fits.query("status == 'failed'")["message"].tolist() == []
    point = {label: rows["forecast"].to_numpy() for label, rows in ahead.groupby("series", observed=True)}
    truth = 50 + 0.3 * np.arange(41, 47) + np.resize(PATTERN, 47)[41:]
    for label, scale, shift in (("ordinary", 1, 0), ("gaps", 1, 0), ("huge", 1e15, 0), ("negative", 1, -60)):
        assert point[label] / scale - shift == pytest.approx(truth, abs=2), label
    assert point["tiny"] * 1e12 == pytest.approx(point["ordinary"], rel=1e-3)
    assert point["constant"] == pytest.approx(7.1)
    assert point["all zeros"] == pytest.approx(0)
    assert point["a line"] == pytest.approx(np.arange(50, 62, 2), rel=0.05)
