"""The samples of one case, as a study's formulas get them."""

from statistics import median
from typing import Any

from ..trial import MAIN
from .folder import Record
from .intervals import Estimate, estimate


class Rounds:
    """The samples of a case and its baselines, round by round."""

    def __init__(self, records: list[Record], key: str = "samples") -> None:
        self.records, self.key = records, key

    @property
    def parts(self) -> list[str]:
        """The case and the baselines that every round has."""
        first, *later = (record[self.key] for record in self.records)
        return [part for part in first if all(part in samples for samples in later)]

    def by_clock(self, clock: str) -> "Rounds | None":
        """The rounds that have samples by this clock, if most do. A busy host can miss a hold."""
        key = f"{clock}_samples"
        having = [record for record in self.records if key in record]
        if 2 * len(having) <= len(self.records):
            return None
        most = max(len(record[key]) for record in having)
        return Rounds([record for record in having if len(record[key]) == most], key)

    def on_device(self) -> "Rounds | None":
        return self.by_clock("device")

    def of(self, part: str) -> list[list[float]]:
        return [record[self.key][part] for record in self.records]

    def facts(self, name: str) -> list[Any]:
        return [record["facts"][name] for record in self.records]

    def ratio(self, above: str, below: str = MAIN) -> Estimate:
        """Pair times within each round, so that what slows a whole round cancels out."""
        pairs = zip(self.of(above), self.of(below), strict=True)
        return estimate([[median(top) / time for time in bottom] for top, bottom in pairs])

    def drift(self, part: str) -> float:
        """How much a baseline's time changed from before the case to after it."""
        return median(samples[-1] / samples[0] for samples in self.of(part)) - 1
