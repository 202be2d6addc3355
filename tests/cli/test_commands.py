import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from runner_support import seasonal, series

import tsflow
from tsflow.rundir.folder import RunFolder

QUICK = "dataset: {example: air_passengers}\nmodels: [naive, seasonal_naive, theta]\n"


def write(name, text):
    Path(name).write_text(text)
    return name


def test_a_run_prints_its_leaderboard_in_80_columns_and_leaves_every_file(cli):
    done = cli("run", write("air.yaml", "dataset: {example: air_passengers}\nmetrics: [wape, crps, msis]"))
    run = tsflow.load_run("latest")
    assert done.status == 0
    assert max(map(len, done.out.splitlines())) <= 80
    assert f"{run.winner} wins with MAPE" in done.out
    assert "% better than seasonal_naive" in " ".join(done.out.split())
    assert done.out.splitlines()[-1].endswith(f"runs/{run.path.name}")
    assert {path.name for path in run.path.iterdir()} == {
        "config.yaml", "run.json", "requirements.txt", "data.parquet",
        "leaderboard.csv", "leaderboard_aic.csv",
        "scores.parquet", "scores_by_fold.csv", "scores_by_lead.csv", "backtest.parquet", "forecast.parquet",
        "forecast.csv", "fits.parquet", "fitted.parquet", "series.parquet", "learned.json", "report.html",
    }  # fmt: skip
    chosen = pd.read_csv(run.path / "forecast.csv")
    assert chosen.columns.tolist() == [
        "model",
        "series",
        "time",
        "forecast",
        "lo_80",
        "hi_80",
        "lo_95",
        "hi_95",
    ]
    assert (chosen["model"].unique().tolist(), chosen["time"][0]) == ([run.winner], "1961-01-01")
    assert "tsflow==" not in (run.path / "requirements.txt").read_text()


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("validation: {horizn: 3}\ndataset: {path: data.csv}", "bad.yaml:1: validation.horizn"),
        ("dataset: {path: absent.csv}", "absent.csv"),
        ("dataset:\n  path: data.csv\n  target: sales", "bad.yaml:3: dataset.target"),
        ("dataset: {path: empty.csv}", "empty.csv"),
        ("dataset: {path: data.csv}\nsweep: {validation.horizon: [3, 300]}", "validation.horizon=300"),
        (
            "dataset: {path: data.csv}\nplugins: [broken.py]",
            "broken.py:2: the plugin raised ZeroDivisionError",
        ),
    ],
)
def test_a_mistake_exits_2_and_leaves_nothing(cli, config, expected):
    series(seasonal(40)).to_csv("data.csv", index=False)
    write("empty.csv", "date,y\n")
    write("broken.py", "x = 1\n1 / 0\n")
    done = cli("run", write("bad.yaml", config))
    assert (done.status, done.out) == (2, "")
    assert expected in done.err
    assert not Path("runs").exists()


def test_out_must_be_new_or_empty(cli):
    Path("out").mkdir()
    arguments = ("run", write("a.yaml", QUICK), "--out", "out", "--no-report", "--quiet")
    assert [cli(*arguments).status for _ in range(2)] == [0, 2]
    assert tsflow.load_run("out").status == "done"


def test_a_cached_rerun_imports_no_heavy_library(cli):
    write("a.yaml", "dataset: {example: air_passengers}")
    script = (
        "import sys; from tsflow.cli.main import exit_status; exit_status(sys.argv[1:]); print(*sys.modules)"
    )

    def imported(*arguments):
        return set(
            subprocess.run(
                [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
            ).stdout.split()
        )

    assert not imported("run", "a.yaml") & {"statsmodels", "arch", "tbats", "plotly.graph_objects"}
    assert not imported("run", "a.yaml") & {"numba", "scipy.stats", "scipy.optimize", "joblib"}
    assert not imported("--help") & {"numpy", "pydantic"}
    assert not imported("run", "a.yaml", "--set", "validation.horizn=3") & {"pandas", "pyarrow"}


def test_plan_fits_nothing(cli):
    write("a.yaml", QUICK)
    assert "1957-12" in cli("plan", "a.yaml").out
    assert not Path("runs").exists()
    cli("run", "a.yaml", "--no-report")
    planned = json.loads(cli("plan", "a.yaml", "--json", "--set", "models.drift=").out)
    assert {step["model"] for step in planned["steps"] if not step["cached"]} == {"drift"}


def test_list_show_and_prune(cli):
    airline = "models: {airline: {type: arima, order: [0, 1, 1], seasonal_order: [0, 1, 1], transforms: log}}"
    cli("run", write("first.yaml", QUICK), "--no-report")
    cli("run", write("second.yaml", f"extends: first.yaml\n{airline}"), "--no-report")
    assert [line.split()[0].partition("-")[2] for line in cli("list").out.splitlines()] == ["first", "second"]
    keepsake = write("runs/.cache/notes.txt", "mine")
    assert "Deleted 0 files" in cli("cache", "prune", "--older-than", "1").out
    cli("cache", "prune")
    assert list(Path("runs/.cache").iterdir()) == [Path(keepsake)]
    assert "theta wins" in cli("show", "first").out
    row = next(
        line.split()
        for line in cli("show", "latest", "--model", "airline").out.splitlines()
        if line.startswith("ma1")
    )
    assert [float(value) for value in row[1:]] == pytest.approx([-0.4018, 0.09, -4.48, 0], abs=0.02)
    assert "Did you mean 'airline'" in cli("show", "second", "--model", "airlin").err
    assert "fits 2 runs" in cli("show", "Z-").err
    assert cli("show", "third").status == 2


def test_models_and_schema_come_from_the_classes(cli):
    assert "croston" in cli("models").out
    assert "seasonal_order" in cli("models", "arima").out
    schema = json.loads(cli("schema").out)
    assert "horizon" in schema["$defs"]["ValidationOptions"]["properties"]
    assert "--install-completion" in cli("--help").out


def test_init_writes_a_config_that_runs_and_never_overwrites(cli):
    series(seasonal(40)).to_csv("sales.csv", index=False, sep=";", decimal=",")
    assert cli("init", "sales.csv").status == 0
    assert Path(Path("sales.yaml").read_text().splitlines()[0].partition("$schema=")[2]).exists()
    assert cli("run", "sales.yaml", "--no-report").status == 0
    assert cli("init", "sales.csv").status == 2
    assert cli("init", "--example", "air_passengers", "-o", "more/air.yaml").status == 0
    assert cli("plan", "more/air.yaml").status == 0


def test_users_text_stays_text(cli):
    names = ["=1+1", "@x", 'a,"b"', "[bold]\x1b[31m"]
    pd.concat([series(seasonal(40), id=name) for name in names]).to_parquet("data.parquet")
    config = "dataset: {path: data.parquet, id: id}\nname: ../up\n"
    config += 'models: {"-cmd [red]": {type: ets}}\nevents: {+e: {start: 2003-01}}'
    done = cli("run", write("a.yaml", config), "--no-report")
    assert done.status == 0, done.err
    run = tsflow.load_run("latest")
    assert "-cmd [red]" in done.out
    assert "\x1b" not in done.out
    assert run.path.parent == Path("runs").absolute()
    for path in run.path.glob("*.csv"):
        assert (
            not pd.read_csv(path)
            .select_dtypes(exclude="number")
            .stack()
            .astype(str)
            .str.match("[=@+-]")
            .any()
        )
    assert set(run.forecast["series"]) == set(run.impact["series"]) == set(names)
    assert run.leaderboard["model"].item() == "-cmd [red]"


def test_a_reader_that_leaves_early_is_no_failure_and_the_run_still_finishes(cli):
    write("a.yaml", QUICK)
    for arguments in (["run", "a.yaml", "--no-report"], ["list"]):
        command = [sys.executable, "-m", "tsflow", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.close()
            assert b"Error" not in process.stderr.read()
        assert process.returncode == 0
    assert tsflow.load_run("latest").status == "done"


def test_json_is_utf8_whatever_the_locale_and_yaml_needs_no_c_library(cli):
    write("a.yaml", QUICK + 'name: "Z\\xfcrich \\U0001F4C8"')
    script = "import yaml; del yaml.CSafeDumper; from tsflow.cli.main import main; main()"
    command = [sys.executable, "-c", script, "plan", "a.yaml", "--json"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert json.loads(printed)["name"] == "Z\xfcrich \U0001f4c8"


def test_report_writes_the_page_again_and_no_command_replaces_a_file_of_another_kind(cli):
    pd.concat([series(seasonal(40, i), id=name) for i, name in enumerate(["a", "b"])]).to_csv(
        "sales.csv", index=False
    )
    cli(
        "run",
        write("a.yaml", "dataset: {path: sales.csv, id: id}\nmodels: [naive]"),
        "--out",
        "a",
        "--no-report",
    )
    assert [cli("report", "a", *more).status for more in ([], ["--series", "b"], ["--series", "c"])] == [
        0,
        0,
        2,
    ]
    assert Path("a.html").exists() and not Path("a/report.html").exists()
    before = Path("sales.csv").read_bytes()
    for command in (
        ["report", "a", "-o"],
        ["compare", "a", "a", "--html"],
        ["export", "a", "--force", "-o"],
        ["init", "sales.csv", "-o"],
        ["update", "a", "--out"],
    ):
        assert cli(*command, "sales.csv").status == 2
    assert Path("sales.csv").read_bytes() == before


def test_show_refuses_a_series_without_a_model(cli):
    shown = cli("show", Path(__file__).parents[1] / "rundir/format-2", "--series", "north")
    assert shown.status == 2 and "Add --model" in shown.err


def test_show_says_that_an_interrupted_run_has_no_results(cli, tmp_path):
    with pytest.raises(KeyboardInterrupt), RunFolder(tmp_path / "cut", "cut", "explore").guarded():
        raise KeyboardInterrupt

    shown = cli("show", tmp_path / "cut")
    assert shown.status == 2 and "no results to show (status: interrupted)" in shown.err
