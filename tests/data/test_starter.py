import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml

from tsflow.data.starter import starter_config


@pytest.fixture
def start(tmp_path):
    def write(content, name="sales.csv", **columns):
        (tmp_path / name).write_text(content, encoding="utf-8")
        text = starter_config(tmp_path / name, config_folder=tmp_path / "configs", **columns)
        return text, yaml.safe_load(text)

    return write


def test_it_records_what_it_found(start):
    text, config = start(
        "Shop,Code,Month,Sales\nA,1x,2020-01,1\nA,1x,2020-02,2\nB,2x,2020-01,3\nB,2x,2020-02,4\n"
    )
    assert config == {"dataset": {"path": "../sales.csv", "time": "Month", "target": "Sales", "id": "Shop"}}
    assert "2020-01 to 2020-02 by month" in text


def test_it_lists_the_candidates_beside_a_guess(start):
    content = "Month,Cost,Sales\n2020-01,1,5\n2020-02,2,6\n"
    text, config = start(content)
    assert (config["dataset"]["target"], "candidates: Cost" in text) == ("Sales", True)
    assert start(content, target="1", time=["month"])[1]["dataset"]["target"] == "Cost"


@pytest.mark.parametrize("name", ["no", "a: #b", "1e3", "x\u2028plugins: [y]", "[z]"])
def test_names_stay_text(start, name):
    _, config = start(f'Month,"{name}"\n2020-01,1\n2020-02,2\n', name="a #1: b.csv")
    assert config == {
        "dataset": {"path": "../a #1: b.csv", "time": "Month", "target": " ".join(name.split())}
    }


def test_order_lines_get_a_resample(start, read):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 400, 300), "D")
    orders = pd.DataFrame(
        {
            "Order": [f"A{n}" for n in range(300)],
            "Day": days,
            "Region": rng.choice(["N", "S"], 300),
            "Amount": rng.random(300),
        }
    )
    _, config = start(orders.to_csv(index=False))
    assert (config["resample"], "id" in config["dataset"]) == ({"every": "week", "how": "sum"}, False)


def test_ambiguous_dates_are_left_to_the_user(start):
    text, config = start("Day,y\n01/02/2024,1\n01/03/2024,2\n")
    assert "date_format" not in config["dataset"]
    assert "# date_format: day first" in text


def test_an_example(tmp_path):
    assert yaml.safe_load(starter_config(None, example="tourism", config_folder=tmp_path)) == {
        "dataset": {"example": "tourism"}
    }


def test_a_tidy_file_needs_no_heavy_import():
    script = (
        "import sys; from tsflow.data.options import DatasetOptions as D;"
        "assert 'pyarrow' not in sys.modules;"
        "from tsflow.data.dataset import load_dataset; load_dataset(D(example='air_passengers'));"
        "print({'pandas', 'charset_normalizer', 'python_calamine'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Meter", [10_000_042] * 40),
        ("decimal date", 2020 + np.arange(40) / 366),
        ("when", 2020 + np.arange(40) / 366),
        ("Invoice", range(1990, 2030)),
        ("Order", [f"#{number}" for number in range(1990, 2030)]),
        ("Beleg", 1700 + np.cumsum(np.arange(40) % 3 + 1)),
        ("Sale", [f"SO-{number}" for number in range(1990, 2030)]),
        ("POD", [70_012_345, 70_098_761] * 20),
        ("customer_id", np.arange(40) * 7919 % 101),
        ("Discount Amount", np.arange(40) % 7),
    ],
)
def test_a_key_a_date_or_a_discount_is_not_the_target(start, name, cells):
    table = pd.DataFrame({name: cells, "Day": pd.date_range("2020", periods=40), "Gas": np.arange(40) % 9})
    dataset = start(table.to_csv(index=False))[1]["dataset"]
    assert (dataset["time"], dataset["target"]) == ("Day", "Gas")


@pytest.mark.parametrize("future", [0, 5])
def test_it_proposes_drivers(start, future):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Store": np.repeat([*"abc"], 30),
            "Date": np.tile(pd.date_range("2024", periods=30), 3),
            "Sales": np.where(np.arange(90) % 30 < 30 - future, rng.random(90), np.nan),
            "Promo Customers": rng.integers(50, 90, 90),
            "Promo": rng.choice(["tv", "none"], 90),
            "Temperature": rng.random(90),
            "Country": np.repeat(["US", "US", "DE"], 30),
            "OutOfStock": rng.random(90) < 0.1,
        }
    )
    text, config = start(table.to_csv(index=False))
    assert config["dataset"]["static"] == "Country"
    assert config["dataset"].get("regressors") == (["Promo", "Temperature"] if future else None)
    offers = (
        ["past_regressors: Promo Customers"]
        if future
        else ["regressors: Promo", "past_regressors: [Promo Customers, Temperature]"]
    )
    assert all(f"# {offer}\n" in text for offer in (*offers, "mask: OutOfStock", "holidays: {by: Country}"))


@pytest.mark.parametrize(("number", "missing"), [(-200, "-200"), (999, [])])
def test_it_guesses_at_a_number_that_may_mean_no_value(start, number, missing):
    rows = "".join(f"2020-{month:02},{number if month % 2 else month}\n" for month in range(1, 13))
    assert start("Month,y\n" + rows)[1]["dataset"]["missing"] == missing
