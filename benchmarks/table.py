"""One line of the benchmark table. Each `bench_*.py` has `rows(info)`, which yields them."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Row:
    """Ours beside a peer from the same run. The target is for ours / peer, or for ours alone."""

    what: str
    ours: float | None  # None: it did not run, which misses any target
    unit: str
    peer_name: str = ""
    peer: float | None = None  # None with a name: the peer is absent
    target: float | None = None
    goal: Literal["at least", "at most"] = "at least"
    limit: float | None = None  # the hardware's, in the same unit

    @property
    def ratio(self) -> float | None:
        return self.ours / self.peer if self.ours is not None and self.peer else None

    @property
    def outcome(self) -> str:
        if self.peer_name and self.peer is None:
            return "peer absent"
        if self.target is None:
            return ""
        value = self.ratio if self.peer_name else self.ours
        if value is None:
            return "MISSED"
        met = value >= self.target if self.goal == "at least" else value <= self.target
        return "met" if met else "MISSED"
