"""The step control of Levenberg-Marquardt, for ARIMA and TBATS."""

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats, bounded_step


@kernel()
def adapt_damping(damping: float, achieved: float) -> float:
    """`achieved` is the fall in the sum of squares, as a share of the predicted one. It may be NaN."""
    if achieved > 0.7:
        return damping * 0.25
    if achieved >= 0.3:
        return damping
    return damping * 2.0 + 0.03 if achieved > 0.0 else damping * 4.0 + 0.05


@kernel(inline="always")
def downhill_step(
    gram: Floats, gradient: Floats, point: Floats, box: Floats, damping: float, scratch: Floats, trial: Floats
) -> tuple[float, float]:
    """`bounded_step`, damped further while the box turns it uphill. Gives its fall and the damping."""
    while True:
        fall = bounded_step(gram, gradient, point, box[0], box[1], damping, point.size, scratch, trial)
        if not (fall < 0.0 and damping < 1e6):
            return fall, damping
        damping = damping * 4.0 + 0.01
