"""Between local clock times and instants, both as microseconds since 1970."""

import numpy as np

from tsflow.core.arrays import Bools, Ints

SKIPPED = np.iinfo(np.int64).min  # the instant of a local time that a clock change jumped over


def to_local(instants: Ints, timezone: str) -> Ints:
    import pandas as pd

    times = pd.DatetimeIndex(instants.view("datetime64[us]"), tz="UTC").tz_convert(timezone)
    return times.tz_localize(None).to_numpy("datetime64[us]").view(np.int64)


def to_instants(local: Ints, timezone: str, second_pass: Bools | bool = False, shift: bool = False) -> Ints:
    """`second_pass` marks times after the clocks went back. `shift` moves skipped times to the change."""
    import pandas as pd

    times = pd.DatetimeIndex(local.view("datetime64[us]")).tz_localize(
        timezone,
        ambiguous=~np.broadcast_to(second_pass, local.shape),
        nonexistent="shift_forward" if shift else "NaT",
    )
    return times.tz_convert(None).to_numpy("datetime64[us]").view(np.int64)
