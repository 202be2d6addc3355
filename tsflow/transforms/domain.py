from tsflow.core.arrays import Floats
from tsflow.core.errors import FitError
from tsflow.transforms.base import Transform


def check_domain(transform: Transform, y: Floats) -> None:
    """Fail one fit. The planner sees only raw values, and an earlier transform may have moved them."""
    outside = transform.outside_domain(y)
    if outside is not None and outside.any():
        raise FitError(f"{transform.name} cannot take the value {y[outside][0]:g}. {transform.domain_repair}")
