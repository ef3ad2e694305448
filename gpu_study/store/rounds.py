"""The samples of one case, as a study's formulas get them."""

from statistics import median
from typing import Any

from .folder import MAIN, Record
from .intervals import Estimate, estimate


class Rounds:
    """The samples of a case and its baselines, round by round."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records

    def of(self, part: str) -> list[list[float]]:
        return [record["samples"][part] for record in self.records]

    def facts(self, name: str) -> list[Any]:
        return [record["facts"][name] for record in self.records]

    def ratio(self, above: str, below: str = MAIN) -> Estimate:
        """Pair times within each round, so that what slows a whole round cancels out."""
        pairs = zip(self.of(above), self.of(below), strict=True)
        return estimate([[median(top) / time for time in bottom] for top, bottom in pairs])

    def drift(self, part: str) -> float:
        """How much a baseline's time changed from before the case to after it."""
        return median(samples[-1] / samples[0] for samples in self.of(part)) - 1
