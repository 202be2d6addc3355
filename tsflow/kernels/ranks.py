"""Order statistics. NumPy's `partition` takes numba seconds to compile."""

from tsflow.kernels.compiling import kernel
from tsflow.kernels.linear import Floats


@kernel()
def ranked(values: Floats, count: int, rank: int) -> float:
    """The value of this rank among the first `count`, which it reorders (Hoare's selection)."""
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j], i, j = values[j], values[i], i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return values[rank]
