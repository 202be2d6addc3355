import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runner_support import AIR, MANY, board, panel
from scipy import stats
from statsmodels.stats.multitest import multipletests

from tsflow.scoring.significance import christoffersen, confidence_set, diebold_mariano, holm, kupiec


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm(p):
    np.testing.assert_allclose(holm(np.array([np.nan, *p]))[1:], multipletests(p, method="holm")[1])


def rejections(folds, overlap, gap, trials=600):
    rng, rejected = np.random.default_rng(1), 0
    for _ in range(trials):
        errors = [
            np.convolve(rng.normal(size=folds + overlap - 1), np.ones(overlap), "valid") for _ in range(2)
        ]
        rejected += diebold_mariano(abs(errors[0]) * (1 + gap) - abs(errors[1]), overlap) < 0.05
    return rejected / trials


@pytest.mark.parametrize(("folds", "overlap"), [(3, 1), (10, 1), (200, 1), (24, 4), (200, 12)])
def test_equal_forecasters_are_rarely_told_apart(folds, overlap):
    assert rejections(folds, overlap, 0) < 0.075


def test_a_real_gap_is_found():
    assert rejections(500, 1, 0.2) > 0.9


def test_p_vs_best_is_a_paired_test_over_folds_or_series(run):
    one = run(
        dataset=AIR, models=["naive", "seasonal_naive"], validation={"horizon": 1, "folds": 40}, rank_by="mae"
    )
    errors = one.backtest.assign(e=lambda b: abs(b["actual"] - b["forecast"])).pivot(
        index="time", columns="model", values="e"
    )
    many = run(panel(12), dataset=MANY, models=["naive", "seasonal_naive"])
    for result, losses in (
        (one, errors),
        (many, many.scores.pivot(index="series", columns="model", values="mape")),
    ):
        expected = stats.ttest_rel(losses["naive"], losses["seasonal_naive"]).pvalue
        np.testing.assert_allclose(result.leaderboard["p_vs_best"], [np.nan, expected])


def test_p_is_blank_with_too_few_errors(run):
    result = run(dataset=AIR, models=["naive", "drift"], validation={"scheme": "holdout"})
    assert result.leaderboard["p_vs_best"].isna().all()
    assert "too few" in result.info["verdict"]


def test_the_confidence_set_drops_a_bad_model_and_keeps_twins(run):
    models = {"naive": None, "twin": {"type": "naive"}, "drift": None, "mean": None}
    scores = board(run(dataset=AIR, models=models, metrics=["mcs"], validation={"horizon": 1, "folds": 60}))
    assert scores.loc["mean", "mcs"] < 0.01 < scores.loc["naive", "mcs"] == scores.loc["twin", "mcs"]


@pytest.mark.parametrize(("folds", "overlap", "models"), [(10, 1, 2), (10, 1, 5), (70, 4, 5)])
def test_the_confidence_set_keeps_equal_models_as_often_as_it_promises(folds, overlap, models):
    rng, dropped, found = np.random.default_rng(0), 0, 0
    for seed in range(300):
        noise = rng.normal(size=(folds + overlap - 1, models))
        losses = abs(np.lib.stride_tricks.sliding_window_view(noise, overlap, axis=0).sum(axis=-1))
        dropped += confidence_set(losses, overlap, True, seed).min() < 0.1
        found += confidence_set(losses * [4, *[1] * (models - 1)], overlap, True, seed)[0] < 0.1

    assert dropped / 300 < 0.125 and found / 300 > 0.85
    assert np.isnan(confidence_set(losses[:-1], overlap, True, 0)).all()


def test_breach_tests_match_likelihood_ratios():
    gain = stats.binom.logpmf(9, 400, 9 / 400) - stats.binom.logpmf(9, 400, 0.01)
    assert kupiec(9, 400, 0.01) == pytest.approx(stats.chi2.sf(2 * gain, 1))
    table = np.array([[380, 7], [7, 3]])
    assert christoffersen(table) == pytest.approx(
        stats.chi2_contingency(table, False, "log-likelihood").pvalue
    )
