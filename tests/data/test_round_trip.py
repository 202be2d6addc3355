"""Random series, written in a random mix of forms, read back the same; and damaged files never crash."""

import contextlib
import csv
import gzip
import io

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tsflow.core.errors import InputError

DAY_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]
FORMS = {
    "15min": ["%Y-%m-%dT%H:%M:%S", "%d %b %Y %I:%M %p", "%Y-%m-%d %H:%M+02:00", "%Y%m%d%H%M"],
    "D": DAY_FORMS,
    "B": DAY_FORMS,
    "W-MON": [*DAY_FORMS, "%G-W%V"],
    "MS": [*DAY_FORMS, "%Y-%m", "%YM%m", "%b-%y", "%B %Y", "%Y%m"],
    "ME": DAY_FORMS,
    "YS": ["%Y", "%Y-%m-%d"],
}


def spelled(cents, style):
    text = f"{abs(cents) / 100:{',' if 'grouped' in style else ''}.2f}"
    text = text.translate(str.maketrans(".,", ",.")) if "comma" in style else text
    text = f"€{text}" if "currency" in style else text
    return text if cents >= 0 else f"({text})" if "accounting" in style else f"-{text}"


@st.composite
def files(draw):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    frequency = pick(*FORMS)
    times = pd.date_range(
        draw(st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2030").date())), periods=40, freq=frequency
    )
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    names, layout = pick(["a"], ["Café; x", "NA", "b, c"]), pick("long", "wide", "across")
    cents = rng.integers(-(10**7), 10**7, (len(names), 40))
    gaps = np.pad(rng.random((len(names), 38)) < 0.1, ((0, 0), (1, 1)))
    style, marker = (
        draw(st.sets(st.sampled_from(["grouped", "comma", "currency", "accounting"]))),
        pick("", "NA", "-"),
    )
    cells = np.where(gaps, marker, [[spelled(cent, style) for cent in row] for row in cents.tolist()])
    labels = list(
        times.strftime(
            pick(
                *(
                    form
                    for form in FORMS[frequency]
                    if layout != "across" or form == "%Y" or not form.replace("%", "").isalpha()
                )
            )
        )
    )
    if layout == "long":
        header, options = ["Shop", "When", "Sales"], {"id": "shop"}
        rows = [
            [name, *pair]
            for name, row in zip(names, cells, strict=True)
            for pair in zip(labels, row, strict=True)
        ]
    elif layout == "wide":
        header, options, rows = (
            ["When", *names],
            {"layout": "wide", "time": "when"},
            list(zip(labels, *cells, strict=True)),
        )
    else:
        header, options, rows = (
            ["Shop", *labels],
            {},
            [[name, *row] for name, row in zip(names, cells, strict=True)],
        )
    rows = [
        rows[index] for index in pick(range(len(rows)), range(len(rows))[::-1], rng.permutation(len(rows)))
    ]
    above = pick([], [["Report of 2024-04-13"], []], [["# exported"]])
    below = pick([], [[], ["Source: us"]], [[""] * len(header)])
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=pick(*",;\t|"), lineterminator=pick("\n", "\r\n", "\r"), quoting=pick(0, 1)
    )
    writer.writerows([*above, header, *rows, *below])
    content = pick(bytes, gzip.compress)(
        text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    )
    return content, options, names, times, np.where(gaps, np.nan, cents / 100)


@settings(max_examples=120)
@given(files())
def test_a_series_survives_any_mix_of_forms(read, case):
    content, options, names, times, values = case
    panel = read(content, **options).panel
    assert panel.names == names
    np.testing.assert_array_equal(panel.calendar.times, times.to_numpy())
    np.testing.assert_array_equal(panel.values, values.ravel())


SCRAPS = st.sampled_from([*',;\t\n\r" #-.:0a', "", "2024", "2024-01-03", "Total", "1e999", "00:00", "\0"])


@settings(max_examples=300)
@given(
    st.sampled_from(
        ["day,y\n2024-01-01,1\n2024-01-02,2\n2024-01-04,3\n", "a;2019;2020;2021\nx;1;2;3\n", "1 5\n2 6\n"]
    ),
    st.lists(st.tuples(st.integers(0, 45), st.integers(0, 12), SCRAPS), max_size=4),
    st.sampled_from([None, {"every": "day"}, {"every": "2 days", "how": "last"}, {"every": "hour"}]),
    st.sampled_from([None, "zero", "skip"]),
)
def test_a_damaged_file_is_read_or_refused(read, text, edits, resample, absent):
    for at, length, scrap in edits:
        text = text[:at] + scrap + text[at + length :]
    with contextlib.suppress(InputError):
        panel = read(text, resample, absent=absent).panel
        assert np.isfinite(panel.values[[*panel.offsets[:-1], *(panel.offsets[1:] - 1)]]).all()
