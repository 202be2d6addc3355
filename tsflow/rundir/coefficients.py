"""A fit's coefficients, from its row of fits.parquet."""

import json
import math
from typing import NamedTuple

from tsflow.rundir.run import Row


class Coefficient(NamedTuple):
    """An estimate, and the test that it is zero: NaN without a standard error."""

    name: str
    estimate: float | None
    std_error: float | None
    z: float
    p: float


def coefficients(fit: Row) -> list[Coefficient]:
    errors, found = json.loads(fit["std_errors"] or "{}"), []
    for name, value in json.loads(fit["params"] or "{}").items():
        z = value / errors[name] if errors.get(name) and value is not None else math.nan
        found.append(Coefficient(name, value, errors.get(name), z, math.erfc(abs(z) / math.sqrt(2))))
    return found
