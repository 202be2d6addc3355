import shutil
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from tsflow.core.context import Context
from tsflow.core.errors import InputError
from tsflow.models.libraries.chronos import Tabulated
from tsflow.models.registry import parse_model

chronos = pytest.importorskip("chronos")

TINY = "amazon/chronos-bolt-tiny"
RNG = np.random.default_rng(0)


def model(name=TINY):
    return parse_model({"type": "chronos", "model": str(name)})


def case(y, horizon=6):
    return y, Context.plain(y.size, horizon)


def test_it_gives_the_librarys_quantiles():
    import torch

    y = 100 + RNG.normal(size=50).cumsum()
    y[[20, 49]] = np.nan
    pipeline = chronos.BaseChronosPipeline.from_pretrained(TINY, device_map="cpu")
    oracle, _ = pipeline.predict_quantiles(torch.tensor(y), 6, quantile_levels=[0.1, 0.5, 0.9])
    (fitted,) = model().fit_batch([case(y)])
    quantiles = fitted.forecast(6).quantiles(np.array([-1.2815516, 0, 1.2815516]))
    assert quantiles == pytest.approx(oracle[0].numpy(), abs=1e-3)


def test_a_forecast_does_not_depend_on_its_batch_mates():
    cases = [case(RNG.normal(size=n).cumsum(), 6 + n % 2) for n in [*range(20, 50), 700]]
    for together, one in zip(model().fit_batch(cases), cases, strict=True):
        np.testing.assert_array_equal(together.grid, model().fit_batch([one])[0].grid)


def test_regressors_reach_a_model_that_takes_them(tmp_path):
    import torch
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    patches = {"input_patch_size": 16, "input_patch_stride": 16, "output_patch_size": 16}
    settings = {
        "context_length": 64,
        "use_reg_token": True,
        "quantiles": [level / 10 for level in range(1, 10)],
        **patches,
    }
    config = Chronos2CoreConfig(
        d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2, vocab_size=2, initializer_factor=1.0,
        chronos_config=settings, chronos_pipeline_class="Chronos2Pipeline",
    )  # fmt: skip
    torch.manual_seed(0)  # some random weights ignore the regressors
    Chronos2Model(config).save_pretrained(tmp_path)  # small and untrained: only the wiring is tested
    y, price, visits = map(np.random.default_rng(0).standard_normal, (40, 46, 40))
    context = Context.plain(40, 6)._replace(
        regressors=price[:, None], regressor_names=("price",), past=visits[:, None], past_names=("visits",)
    )
    given = {
        "past_covariates": {"price": price[:40], "visits": visits},
        "future_covariates": {"price": price[40:]},
    }
    oracle = chronos.BaseChronosPipeline.from_pretrained(tmp_path).predict([{"target": y, **given}], 6)

    informed, plain = model(tmp_path).fit_batch([(y, context), case(y)])

    assert informed.grid == pytest.approx(np.sort(oracle[0][0].numpy().T), abs=1e-4)
    assert np.abs(informed.grid - plain.grid).max() > 1e-3


def test_the_fingerprint_is_the_commit_and_needs_no_torch():
    code = (
        "import sys; from tsflow.models.libraries.chronos import Chronos;"
        f"print(Chronos(model={TINY!r}).fingerprint(), 'torch' in sys.modules)"
    )
    commit, imported = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout.split()
    assert (len(commit), imported) == (40, "False")


def test_a_folder_forecasts_alike_and_its_fingerprint_follows_its_content(tmp_path):
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(hf_hub_download(TINY, name), tmp_path / name)
    cases, before = [case(RNG.normal(size=30))], model(tmp_path).fingerprint()
    np.testing.assert_array_equal(model(tmp_path).fit_batch(cases)[0].grid, model().fit_batch(cases)[0].grid)
    with (tmp_path / "config.json").open("a") as file:
        file.write("\n")
    assert model(tmp_path).fingerprint() != before


def test_a_missing_folder_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="is no folder"):
        model(tmp_path / "weights").fingerprint()


def test_a_second_stage_is_refused_up_front():
    with pytest.raises(ValidationError, match="no one-step errors"):
        parse_model({"type": "chronos", "volatility": "garch"})


def test_tails_go_on_past_the_table_and_paths_follow_it():
    scores = np.array([-1.0, 0.0, 1.0])
    forecast = Tabulated(scores, 5 + np.outer([1, 2], scores))
    assert forecast.quantiles(np.array([-3.0, 0.5])).tolist() == [[2, 5.5], [-1, 6]]
    assert forecast.paths(20_000, np.random.default_rng(0)).std(axis=0) == pytest.approx([1, 2], rel=0.03)
