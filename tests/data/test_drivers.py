"""Regressors, static columns, masks, and the files that go with a data set."""

import numpy as np
import pandas as pd
import pytest

from tsflow.core.errors import InputError
from tsflow.data.future import read_future
from tsflow.data.given import read_given_column, read_given_file

nan = np.nan
equal = np.testing.assert_array_equal
SHOPS = """shop,month,y,promo,open,price,kind,area,out
a,2020-01,1,none,true,2.5,mall,10,no
a,2020-02,2,Flyer,false,,mall,,yes
a,2020-03,3,flyer,true,3,,10,
a,2020-04,,tv,true,,mall,10,
a,2020-05,,,true,4,mall,10,
b,2020-01,5,NA,true,1,street,7.5,0
b,2020-02,6,display,true,1,street,7.5,1
b,2020-05,,none,false,2,street,7.5,
"""
KEYS = {"id": "shop", "time": "month", "target": "y", "regressors": ["promo", "open", "price"]}


@pytest.mark.parametrize("as_frame", [False, True])
def test_each_kind_of_driver(read, tmp_path, as_frame):
    (tmp_path / "a.csv").write_text(SHOPS)
    content = pd.read_csv(tmp_path / "a.csv", dtype={"kind": "category"}) if as_frame else SHOPS
    panel = read(content, **KEYS, static=["kind", "area", "shop"], mask="out").panel
    assert panel.categories == {"promo": ("none", "Flyer", "display", "tv")}
    equal(panel.regressors, [[0, 1, 2.5], [1, 0, nan], [1, 1, 3], [nan, 1, 1], [2, 1, 1]])
    equal(panel.future, [[[3, 1, nan], [nan, 1, 4], [nan] * 3], [[nan] * 3, [nan] * 3, [0, 0, 2]]])
    assert panel.mask.tolist() == [False, True, False, False, True]
    taken = panel.take(np.array([1]))
    assert {name: values.tolist() for name, values in taken.static.items()} == {
        "kind": ["street"],
        "area": [7.5],
    }
    assert (taken.ids, taken.mask.tolist()) == ({"shop": ["b"]}, [False, True])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"static": "price"}, "data.csv:4: dataset.static: column 'price' varies within series 'a': it is 3"),
        ({"static": "promo"}, "it is 'Flyer' here and 'none' at data.csv:2"),
        ({"mask": "price"}, "data.csv:2: dataset.mask: '2.5'"),
        ({"regressors": "promo", "resample": {"every": "year", "columns": {"promo": "sum"}}}, "holds text"),
    ],
)
def test_a_driver_of_the_wrong_kind(refusal, options, expected):
    assert expected in refusal(SHOPS, **KEYS | {"regressors": []} | options)


def with_column(cells):
    return "t,y,x\n" + "".join(f"{step},1,{cell}\n" for step, cell in enumerate(cells, 1))


@pytest.mark.parametrize(
    ("cells", "labels", "codes"),
    [
        ("0,0,a,0,b", ("0", "a", "b"), [0, 0, 1, 0, 2]),
        (",Easter,,,Yule", ("(blank)", "Easter", "Yule"), [0, 1, 0, 0, 2]),
        ("yes,,,yes,", None, [1, 0, 0, 1, 0]),
        ("1,,,1,", None, [1, 0, 0, 1, 0]),
        ("yes,no,,,yes", None, [1, 0, nan, nan, 1]),
        ("$1,none,$3,-,2", None, [1, nan, 3, nan, 2]),
    ],
)
def test_words_and_numbers_in_one_column(read, cells, labels, codes):
    panel = read(with_column(cells.split(",")), time="t", target="y", regressors="x").panel
    assert panel.categories.get("x") == labels
    equal(panel.regressors.ravel(), codes)


@pytest.mark.parametrize("cells", [["1", "2", "3", "4o"], [f"{weight} kg" for weight in range(30)]])
def test_faulty_numbers_do_not_become_categories(refusal, cells):
    assert "is not a number" in refusal(with_column(cells), time="t", target="y", regressors="x")


def days():
    promo = ["tv"] * 4 + ["none"] * 8 + ["flyer"] * 9
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=21), "y": 1.0, "promo": promo})
    return table.assign(out=table.index == 8, plan=2.0, y=table.y.where(table.index < 14))


def test_drivers_through_resampling_and_derive(read):
    panel = read(days(), {"every": "week"}, target="y", regressors="promo", mask="out").panel
    assert (panel.regressors.tolist(), panel.future.tolist()) == ([[0], [1]], [[[2]]])
    assert panel.mask.tolist() == [False, True]
    assert np.flatnonzero(read(days(), target="y", mask="out", derive="diff").panel.mask).tolist() == [7, 8]


def test_a_wide_layout_shares_its_drivers(read):
    dataset = read("t,a,b,sky\n1,1,2,sun\n2,3,,rain\n3,,,sun\n", time="t", layout="wide", regressors="sky")
    equal(dataset.panel.future[..., 0], [[0, nan], [1, 0]])
    assert dataset.shared_future


def test_a_plan_may_lack_columns_and_bring_new_labels(read, tmp_path):
    (tmp_path / "plan.csv").write_text("Month;Promo\n2020-04;radio\n2020-05;DISPLAY\n")
    dataset = read(SHOPS, **KEYS, future=tmp_path / "plan.csv")
    assert dataset.panel.categories["promo"][4:] == ("radio",)
    equal(dataset.panel.future[..., 0], [[4, 2, nan], [nan, 4, 2]])
    equal(dataset.panel.future[0, :, 2], [nan, 4, nan])


def test_a_plan_holds_the_hour_that_comes_twice(read, tmp_path):
    times = pd.date_range("2024-10-25", "2024-10-27 05:00", freq="h", tz="Europe/Berlin").tz_localize(None)
    table = pd.DataFrame({"time": times, "y": 1.5, "x": range(times.size)})
    table[48:].to_csv(tmp_path / "plan.csv", index=False)
    options = {"target": "y", "regressors": "x", "timezone": "Europe/Berlin", "future": tmp_path / "plan.csv"}
    assert read(table[:48], **options).panel.future.ravel().tolist() == list(range(48, 55))


def test_a_scenario_file_lines_up_with_the_future(read, tmp_path):
    dataset, path = read(SHOPS, **KEYS), tmp_path / "b.csv"
    path.write_text("shop,month,price,promo\nb,2020-04,9,tv\na,2020-04,8,\na,2020-02,7,\na,2021-01,7,\n")
    expected = np.full((2, 3, 3), nan)
    expected[0, 0, 2], expected[1, 1] = 8, (3, nan, 9)
    equal(read_future(str(path), dataset, "scenarios.b.future"), expected)
    path.write_text("month,promo\n2020-04,flier\n2020-05,tv\n")
    with pytest.raises(InputError, match=r"(?s)scenarios\.b\.future: .*Did you mean 'Flyer'"):
        read_future(str(path), dataset, "scenarios.b.future")


def test_a_given_column_is_resampled_with_its_future_rows(read):
    dataset = read(days(), {"every": "week"}, target="y", regressors="promo")
    given = read_given_column("plan", dataset, "models.given", days())
    assert [*map(list, given[:3])] == [[0] * 3, [0, 1, 2], [14] * 3]


@pytest.mark.parametrize("head", ["shop,month", "series,time"])
def test_a_given_file_with_cutoffs(read, tmp_path, head):
    path = tmp_path / "given.csv"
    rows = "b,2020-03,7,2020-02\nb,2020-03,8,2020-01\nc,2020-03,1,2020-01\na,2020-06,9,2019-06\n"
    path.write_text(f"{head},forecast,cutoff\n{rows}")
    given = read_given_file(str(path), read(SHOPS, **KEYS), "models.given")
    assert [*map(list, given)] == [[0, 1, 1], [5, 2, 2], [9, 8, 7], [-1, 0, 1]]
    path.write_text("month,forecast\n2020-03,1\n2020-04,1\n")
    with pytest.raises(InputError, match="which series"):
        read_given_file(str(path), read(SHOPS, **KEYS), "models.given")


def test_a_given_file_of_days_gives_whole_weeks(read, tmp_path):
    days()[3:][["day", "plan"]].set_axis(["day", "forecast"], axis=1).to_csv(tmp_path / "a.csv", index=False)
    given = read_given_file(str(tmp_path / "a.csv"), read(days(), {"every": "week"}, target="y"), "")
    assert (given.positions.tolist(), given.values.tolist(), given.cutoffs) == ([1, 2], [14, 14], None)


@pytest.mark.parametrize(
    ("names", "typed"),
    [
        (["São Paulo", "b"], "Sa\u0303o Paulo"),
        (["North", "b"], "NORTH"),
        (["007", "b"], "7"),
        (["7", "007"], "7"),
    ],
)
def test_a_plan_may_spell_an_id_another_way(read, tmp_path, names, typed):
    rows = "".join(f"{name},2024-01-0{day},5,1\n" for name in names for day in range(1, 8))
    plan = f"series,day,price\n{typed},2024-01-08,2\n{names[0]},2024-01-09,3\nWest,2024-01-08,4\n"
    (tmp_path / "plan.csv").write_text(plan, encoding="utf-8")
    dataset = read(f"series,day,y,price\n{rows}", regressors="price", future=tmp_path / "plan.csv")
    first, second = (dataset.panel.future[dataset.panel.names.index(name), :, 0] for name in names)
    assert first.tolist() == [2, 3]
    assert np.isnan(second).all()
    assert "Left out its rows of 'West'" in dataset.reading[-1]
