"""The ceilings, and how near matrix multiply comes to them."""

import pandas as pd

from ...reading.cases import Data, best, cases_of, measured, reading_of
from ...reading.caveats import disturbance_note, failure_note, needs_caveat
from ...report.blocks import Sentence
from ...report.text import joined, number

__all__ = ["peak", "roofline"]

PRODUCTS_PER_FP32 = 3  # the tensor kernel splits each operand in two
UNIT_OF_KERNEL = {"blocked": "fp32", "tensor": "tensor"}
UNIT_NAMES = {"fp32": "fp32 units", "tensor": "tensor cores"}


def tensor_format(cases: pd.DataFrame) -> str:
    """A run that names no format was measured in tf32."""
    named = cases[cases.unit == "tensor"].reindex(columns=["mechanism"]).mechanism.dropna()
    return named.iloc[0] if len(named) else "tf32"


def ceilings(data: Data) -> dict[str, float]:
    """GB/s of memory, and fp32 GFLOP/s of each unit."""
    found = {}
    for case in measured(data, "peak").itertuples():
        rate = case.gb_per_s if case.unit == "memory" else case.gflop_per_s
        found[case.unit] = rate / PRODUCTS_PER_FP32 if case.unit == "tensor" else rate
    return found


@reading_of("peak", "The device's peak")
def peak(cases: pd.DataFrame) -> str:
    """The most that each unit of the device gave."""
    work = {
        "fp32": "in fp32",
        "tensor": f"in {tensor_format(cases)} on the tensor cores",
    }
    parts = [
        f"{number(case.gb_per_s)} GB/s in a plain copy"
        if case.unit == "memory"
        else f"{number(case.gflop_per_s)} GFLOP/s {work[case.unit]}"
        for case in cases.itertuples()
    ]
    return f"The device peaks at {joined(parts)}."


def roofline(data: Data) -> Sentence | None:
    """How near the tuned kernels come to their units' ceilings."""
    roofs, multiplies, peaks = ceilings(data), cases_of(data, "gemm"), cases_of(data, "peak")
    if not roofs or multiplies.empty:
        return None
    sentences, quoted = [], []
    for kernel, unit in UNIT_OF_KERNEL.items():
        cases = multiplies[(multiplies.kernel == kernel) & (multiplies.status == "ok")]
        if cases.empty or unit not in roofs:
            continue
        top = best(cases, "gflop_per_s")
        quoted += [cases[cases.n == top.n], peaks[peaks.unit == unit]]
        share = top.gflop_per_s / roofs[unit]
        cost = ", at three products for each" if unit == "tensor" else ""
        sentences.append(
            f"At n = {top.n} the {kernel} kernel reaches {share:.0%} of what the "
            f"{UNIT_NAMES[unit]} can do{cost}."
        )
    if not sentences:
        return None
    sources = pd.concat(quoted, ignore_index=True)
    if (disturbed := needs_caveat(sources)).any():
        sentences.append(disturbance_note(sources[disturbed]))
    sentences.append(failure_note(multiplies[multiplies.kernel.isin(list(UNIT_OF_KERNEL))]))
    sentences.append(failure_note(peaks))
    return Sentence(" ".join(filter(None, sentences)))
