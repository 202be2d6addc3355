"""Between local clock times and instants, both as microseconds since 1970."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from tsflow.core.arrays import Bools, Ints

SKIPPED = np.iinfo(np.int64).min  # the instant of a local time that a clock change jumped over
# One zone for each widespread pair of rule and offset.
COMMON_ZONES = (
    *(f"Europe/{city}" for city in ("Berlin", "London", "Helsinki")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    "Australia/Sydney",
    "Pacific/Auckland",
    "America/Santiago",
)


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


def zone_with_offsets(instants: Ints, offsets: Ints) -> str | None:
    """A zone that is this far ahead of UTC at each instant."""

    def zones() -> Iterator[str]:
        yield from COMMON_ZONES
        yield from sorted(zone for zone in available_timezones() if "/" in zone)

    _, examples = np.unique(offsets, return_index=True)
    epoch = datetime.fromtimestamp(0, UTC)
    probes = [(epoch + timedelta(microseconds=int(instants[row])), int(offsets[row])) for row in examples]
    for zone in zones():
        fits = all(
            at.astimezone(ZoneInfo(zone)).utcoffset() == timedelta(microseconds=by) for at, by in probes
        )
        if fits and (to_local(instants, zone) - instants == offsets).all():
            return zone
    return None
