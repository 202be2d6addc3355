"""Order statistics. NumPy's `partition` takes numba seconds to compile."""

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats


@kernel()
def _partition(values: Floats, low: int, high: int, pivot: float, with_ties: bool) -> int:
    """Moves the values below `pivot` to the front, and returns where they end. It has no branch to guess."""
    for i in range(low, high):
        value = values[i]
        values[i], values[low] = values[low], value
        low += (not value > pivot) if with_ties else value < pivot
    return low


@kernel()
def ranked(values: Floats, count: int, rank: int) -> float:
    """The value of this rank among the first `count`, which it reorders (quickselect)."""
    low, high = 0, count
    while high - low > 1:
        pivot = values[rank]
        split = _partition(values, low, high, pivot, False)
        if split == low:  # the pivot is the least
            split = _partition(values, low, high, pivot, True)
            if rank < split:
                return pivot
        low, high = (low, split) if rank < split else (split, high)
    return values[rank]
