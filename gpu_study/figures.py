"""From the records of one case to its row of figures."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

from .intervals import SERIAL_BELOW, Estimate, estimate, verdict
from .store import MAIN, Record

BUSY_SHARE = 0.2  # of the machine's cores, taken by other processes
DRIFT = 0.2
TIMER_TICKS = 100

Row = dict[str, Any]


class Rounds:
    """The samples of a case and its baselines, round by round."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records

    def of(self, part: str) -> list[list[float]]:
        return [record["samples"][part] for record in self.records]

    def ratio(self, above: str, below: str = MAIN) -> Estimate:
        """Pair times within each round, so that what slows a whole round cancels out."""
        pairs = zip(self.of(above), self.of(below), strict=True)
        return estimate([[median(top) / time for time in bottom] for top, bottom in pairs])

    def drift(self, part: str) -> float:
        """How much a baseline's time changed from before the case to after it."""
        return median(samples[-1] / samples[0] for samples in self.of(part)) - 1


def case_row(study: str, records: list[Record]) -> Row:
    row: Row = dict(records[0]["case"])
    if failed := next((record for record in records if record["status"] != "ok"), None):
        return row | {"status": failed["status"], "detail": failed.get("detail", "")}
    rounds = Rounds(records)
    seconds = estimate(rounds.of(MAIN))
    row |= {"status": "ok", "detail": "", **seconds.columns("seconds"), "rounds": len(records)}
    facts = merged_facts(records)
    for amount, rate in (("bytes_moved", "gb_per_s"), ("flops", "gflop_per_s")):
        if amount in facts:
            row |= seconds.rate(facts.pop(amount) / 1e9).columns(rate)
    baselines = [part for part in records[0]["samples"] if part != MAIN]
    row |= {f"{part}_seconds": estimate(rounds.of(part)).value for part in baselines}
    if "sequence" in baselines:
        row |= rounds.ratio("sequence").columns("speedup")
    row |= {name: value for name, value in facts.items() if name not in row}
    if study in OWN_FIGURES:
        row |= OWN_FIGURES[study](row, rounds)
    if "verdict" in row and len(records) < 2:  # one round says nothing of the spread
        row["verdict"] = "unclear"
    return row | {"noise": noise(row, rounds)}


def merged_facts(records: list[Record]) -> Row:
    """The facts of the round with the middle time, but the worst error of any round."""
    by_time = sorted(records, key=lambda record: median(record["samples"][MAIN]))
    facts = dict(by_time[len(records) // 2].get("facts", {}))
    if "error" in facts:
        facts["error"] = max(record["facts"]["error"] for record in records)
    return facts


def noise(row: Row, rounds: Rounds) -> str:
    others = sum(record.get("other_load", 0) for record in rounds.records)
    wall = sum(record.get("wall", 0) for record in rounds.records)
    medians = [median(samples) for samples in rounds.of(MAIN)]
    half = len(medians) // 2
    early, late = medians[:half], medians[-half:]
    signs = {
        # The kernel counts load in 10 ms ticks, so a few ticks mean nothing.
        "load": others > BUSY_SHARE * wall + 0.03,
        "drift": abs(row.get("drift", 0)) > DRIFT or (half > 1 and stepped(early, late)),
        "timer": any(record.get("ticks", TIMER_TICKS) < TIMER_TICKS for record in rounds.records)
        or row.get("device_seconds", 0) > 2 * row["seconds_high"],
    }
    return ", ".join(sign for sign, seen in signs.items() if seen)


def stepped(early: Sequence[float], late: Sequence[float]) -> bool:
    return max(min(early) / max(late), min(late) / max(early)) > 1 + DRIFT


def submission(row: Row, rounds: Rounds) -> Row:
    n, t1, tn = row["n"], row["kernel_seconds"], row["seconds"]
    speedup = rounds.ratio("kernel").times(n)
    has_ceiling = "fused_seconds" in row  # `fused` is its own
    limit = rounds.ratio("kernel", "fused").times(n) if has_ceiling else speedup
    if has_ceiling:  # t1 holds the pattern's own overhead, which must not lift the ceiling past N
        limit = Estimate(*(min(end, n) for end in limit))
    best = n * min(map(min, rounds.of("kernel"))) / min(map(min, rounds.of(MAIN)))
    # Overlap cannot gain more than was in flight, and what was in flight should gain something.
    too_few = speedup.low > SERIAL_BELOW * row["in_flight"]
    no_gain = row["in_flight"] > 1 and speedup.high < SERIAL_BELOW
    return speedup.columns("speedup") | {
        "speedup_best": best,
        "speedup_limit": limit.value,
        "verdict": verdict(speedup, limit),
        "witness_agrees": not (too_few or no_gain),
        "drift": rounds.drift("kernel"),
        "rule_best": best > 0.8 * n,
        "rule_ratio": tn / t1 < 1.5,
        "rule_gap": abs(tn - t1) / tn <= 0.2,
    }


def latency(row: Row, rounds: Rounds) -> Row:
    return estimate(rounds.of(MAIN)).times(1e6 / row["n"]).columns("us_per_launch")


def overlap(row: Row, rounds: Rounds) -> Row:
    slowest = max(row["commands"].split("+"), key=lambda part: row[f"{part}_seconds"])
    limit = rounds.ratio("sequence", slowest)
    return {"speedup_limit": limit.value, "verdict": verdict(rounds.ratio("sequence"), limit)}


def pipes(row: Row, rounds: Rounds) -> Row:
    return (rounds.ratio("copy") if "copy_seconds" in row else Estimate(1, 1, 1)).columns("of_copy")


def streaming(row: Row, rounds: Rounds) -> Row:
    return {"speedup_limit": rounds.ratio("sequence", "copy").value}


def vadd(row: Row, rounds: Rounds) -> Row:
    rates: Row = {}
    for part, vectors in (("upload", 2), ("download", 1)):
        if f"{part}_seconds" in row:
            rate = estimate(rounds.of(part)).rate(vectors * row["size"] / 1e9)
            rates |= rate.columns(f"{part}_gb_per_s")
    return rates


OWN_FIGURES: dict[str, Callable[[Row, Rounds], Row]] = {
    figures.__name__: figures for figures in (submission, latency, overlap, pipes, streaming, vadd)
}
