"""How near matrix multiply comes to the ceilings."""

from ...reading.cases import Data, measured
from ...report.blocks import Sentence

__all__ = ["roofline"]

PRODUCTS_PER_FP32 = 3  # the tensor kernel splits each operand in two


def ceilings(data: Data) -> dict[str, float]:
    """GB/s of memory, and fp32 GFLOP/s of each unit."""
    return {
        case.unit: case.gb_per_s
        if case.unit == "memory"
        else case.gflop_per_s / (PRODUCTS_PER_FP32 if case.unit == "tensor" else 1)
        for case in measured(data, "peak").itertuples()
    }


def roofline(data: Data) -> Sentence | None:
    """How near the tuned kernels come to their units' ceilings."""
    roofs, cases = ceilings(data), measured(data, "gemm")
    rates = cases.groupby("kernel").gflop_per_s.max() if len(cases) else {}
    units = {"blocked": ("fp32", "fp32 units"), "tensor": ("tensor", "tensor cores")}
    parts = [
        f"The {kernel} kernel reaches {rates[kernel] / roofs[unit]:.0%} of what the {name} can do."
        for kernel, (unit, name) in units.items()
        if kernel in rates and unit in roofs
    ]
    return Sentence(" ".join(parts)) if parts else None
