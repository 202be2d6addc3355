import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsflow import InputError
from tsflow.config import yaml12
from tsflow.config.loading import load_configs
from tsflow.config.parsing import parse_yaml

DATA = "dataset: {example: air_passengers}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load_text(text, *settings):
        (tmp_path / "sales.yaml").write_text(text)
        return load_configs("sales.yaml", settings)

    return load_text


def complaint(load, *arguments):
    with pytest.raises(InputError) as raised:
        load(*arguments)
    return str(raised.value)


def test_all_mistakes_are_reported_at_once_with_line_value_and_repair(load):
    message = complaint(
        load,
        DATA + "validation: {horizn: 3}\nmodels:\n  arima: {p: many}\n  etz:\n  ensemble: {members: [thta]}\n"
        "transforms:\n  - log\n  - impute: {limt: 3}\nrank_by: mapee\n"
        "forecast: {levels: [80, 120]}\nswep: {}\n",
    )
    for expected in (
        "sales.yaml:2: validation.horizn: unknown key 'horizn'.\n  Did you mean 'horizon'?",
        "sales.yaml:4: models.arima.p: 'many' should be a whole number or 'auto'.",
        "sales.yaml:5: models.etz: unknown model type 'etz'.\n  Did you mean 'ets'?",
        "sales.yaml:6: models.ensemble.members: 'thta' is neither a label nor a type.\n"
        "  Did you mean 'theta'?",
        "sales.yaml:9: transforms.1.impute.limt: unknown key 'limt'.\n  Did you mean 'limit'?",
        "sales.yaml:10: rank_by: 'mapee'",
        "sales.yaml:11: forecast.levels.1: 120 should be less than 100.",
        "sales.yaml:12: swep: unknown key 'swep'.\n  Did you mean 'sweep'?",
    ):
        assert expected in message


def test_a_repeated_key_names_both_lines(load):
    assert "sales.yaml:3: models: this key is already on line 2" in complaint(
        load, DATA + "models: [ets]\nmodels: [naive]\n"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "not a config"),
        ("date,sales\n2020-01-01,3\n", "tsflow init"),
        ("name: x\n", "there is no data"),
        (DATA + "models: [a: 1\n", "invalid YAML"),
        (DATA + "seed: !!python/object/apply:os.getcwd []\n", "invalid YAML"),
        (DATA + "models: []\n", "no model is listed"),
        (DATA + "models: 3\n", "should be a mapping"),
        (DATA + "models: {arima: [1]}\n", "is not a model"),
        (DATA + "models: [ets, ets]\n", "listed twice"),
        (DATA + "metrics: [brier]\n", "forecast.threshold"),
        (DATA + "forecast: {model: prophet}\n", "not under `models`"),
        (DATA + "validation: {scheme: sliding}\n", "window"),
        (DATA + "validation: {folds: 2, initial: 10}\n", "Keep one"),
        (DATA + "events: {covid: {end: 2020-01}}\n", "events.covid: the event has no time"),
        (DATA + "models:\n  arima:\n    grid:\n      p: [0, -1]\n", "sales.yaml:5: models.arima.grid.p: -1"),
        (DATA + "sweep: {validation.horizon: [6, 0]}\n", "(In the sweep's {validation.horizon:0}.)"),
        (DATA + "sweep: {validation: {horizon: [6]}}\n", "with dots"),
        (DATA + "extends: sales.yaml\n", "extending itself"),
        (DATA + "extends: absent.yaml\n", "there is no file"),
        (DATA + "a: &a [*a]\n", "aliases expanded"),
    ],
)
def test_mistakes_are_named(load, text, expected):
    assert expected in complaint(load, text)


def test_runaway_input_is_refused_without_being_expanded(load):
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(30))
    assert "1,000,000 values" in complaint(load, laughs)
    axes = ", ".join(f"{key}: {list(range(50))}" for key in "pdqPDQ")
    assert "15,625,000,000 candidates" in complaint(load, DATA + f"models: {{arima: {{grid: {{{axes}}}}}}}")
    assert "15,625,000,000 runs" in complaint(load, DATA + f"sweep: {{{axes}}}")


def test_scalars_follow_yaml_1_2():
    data, *_ = parse_yaml("[1e-3, NO, 12:30, 010, 08, 2020-01-01, true, on, ~, 0x1F, 1_000]", "a")
    assert data == [0.001, "NO", "12:30", 10, 8, "2020-01-01", True, "on", None, 31, "1_000"]


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("019e.-+:xNOyes~ "),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("ab1.", min_size=1), inner),
    )
)
def test_what_is_dumped_reads_back(value):
    assert parse_yaml(yaml12.dump({"key": value}), "a")[0] == {"key": value}


def test_extends_merges_mappings_replaces_lists_and_keeps_each_files_paths(load, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/base.yaml").write_text(
        "dataset: {path: data.csv}\nmetrics: [wape]\nvalidation: {horizon: 3, folds: 2}\n"
    )
    (config,) = load("extends: shared/base.yaml\nmetrics: [bias]\nvalidation: {folds: 5}\n")
    experiment = config.experiment
    assert experiment.dataset.path == str(tmp_path / "shared/data.csv")
    assert (experiment.name, experiment.metrics) == ("sales", ("bias",))
    assert (experiment.validation.horizon, experiment.validation.folds) == (3, 5)


def test_set_overrides_and_is_named_in_errors(load):
    (config,) = load(
        DATA + "models: [arima, ets]\nforecast: false", "models.arima.p=1", "forecast.levels=[90]"
    )
    assert config.experiment.models["arima"].p == 1
    assert list(config.experiment.models) == ["arima", "ets"]
    assert (config.experiment.forecast.enabled, config.experiment.forecast.levels) == (False, (90,))
    assert "--set validation.folds: validation.folds: 0 should be" in complaint(
        load, DATA, "validation.folds=0"
    )


def test_a_grid_covers_any_option(load):
    (config,) = load(
        DATA + "models:\n  arma: {type: arima, d: 1, grid: {p: [0, 1], transforms: [[], [log]]}}\n"
    )
    models = config.experiment.models
    assert list(models) == [f"arma(p={p} transforms={chain})" for p in (0, 1) for chain in ("[]", "[log]")]
    assert models["arma(p=1 transforms=[log])"].transforms[0].name == "log"


def test_anchors_and_merge_keys_work(load):
    (config,) = load(DATA + "models:\n  a: &a {type: arima, d: 1}\n  b: {<<: *a, p: 2}\n")
    assert (config.experiment.models["b"].d, config.experiment.models["b"].p) == (1, 2)


def test_ids_in_a_filter_stay_as_typed(load):
    (config,) = load("dataset: {path: a.csv, where: {store: [007, 1.50]}}", "dataset.where.item=08")
    assert config.experiment.dataset.where == {"store": ("007", "1.50"), "item": ("08",)}


def test_a_known_key_is_not_taken_for_a_misspelling(load):
    assert "Did you mean" not in complaint(load, DATA + "seed: -1\n")
    assert "Did you mean 'seed'?" in complaint(load, DATA + "seeed: 1\n")
    assert "belongs in a config file" in complaint(load, DATA, "extends=base.yaml")


def test_an_ensemble_that_names_a_grid_gets_its_candidates_and_no_label_that_only_looks_like_one():
    models = {
        "avg": {"type": "moving_average", "grid": {"window": [2, 3]}},
        "avg(old)": {"type": "mean"},
        "ensemble": {"members": ["avg", "naive"]},
    }
    (config,) = load_configs({"dataset": {"example": "sunspots"}, "models": models})
    assert config.experiment.models["ensemble"].members == ("avg(window=2)", "avg(window=3)", "naive")
