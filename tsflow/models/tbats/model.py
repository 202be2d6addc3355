from typing import Literal

from pydantic import Field

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.models.base import Fitted
from tsflow.models.tbats.bats import Bats
from tsflow.models.tbats.native import fit_native
from tsflow.models.tbats.package import fit_with_package


class Tbats(Bats):
    """Box-Cox, ARMA errors, trend and trigonometric seasons, which may be several, long and fractional."""

    name = "tbats"
    fit_seconds = 0.004

    engine: Literal["native", "tbats"] = Field(
        "native", description="tbats is the package: slow, for checking."
    )

    def fit(self, y: Floats, context: Context) -> Fitted:
        if self.engine == "native":
            return fit_native(y, context, self.allowed(y, context))
        return fit_with_package("TBATS", y, [*context.seen_periods(y.size)], self.allowed(y, context))

    def kernels(self) -> tuple[str, ...]:
        return ("tbats",) if self.engine == "native" else ()

    def libraries(self) -> tuple[str, ...]:
        return () if self.engine == "native" else ("tbats",)
