import numpy as np
import pandas as pd
import pytest

import tsflow


def test_a_garch_quantile_passes_both_tests_and_a_constant_variance_fails_one(tmp_path):
    shocks, variance, returns, sigmas = np.random.default_rng(0).normal(size=3000), 1e-4, [], []
    for shock in shocks:
        sigmas.append(np.sqrt(variance))
        returns.append(sigmas[-1] * shock)
        variance = 2e-6 + 0.15 * returns[-1] ** 2 + 0.83 * variance
    config = {
        "dataset": {"time": "day", "target": "gain"},
        "models": {"garch": None, "mean": None},
        "validation": {"horizon": 1, "folds": 1500, "refit": 500},
        "rank_by": "qlike",
        "forecast": {"quantiles": [0.01], "intervals": "model"},
    }
    data = pd.DataFrame({"day": pd.date_range("2010-01-01", periods=3000), "gain": returns})

    run = tsflow.run(config, data, out=tmp_path / "run", cache=tmp_path / "cache", jobs=1, report=False)

    board = run.leaderboard.set_index("model")
    worst = board[["kupiec_0.01", "christoffersen_0.01"]].min(axis=1)
    assert worst["garch"] > 0.05
    assert worst["mean"] < 0.05
    assert board.index[-1] == "mean"
    sigma = run.backtest.loc[run.backtest["model"] == "garch", "sigma"].to_numpy()
    assert sigma == pytest.approx(sigmas[1500:], rel=0.2)
