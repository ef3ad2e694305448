"""From the records of one case to its row of figures."""

from statistics import median

from ..definition import Row, Study
from .folder import MAIN, Record
from .intervals import estimate
from .noise import noise
from .rounds import Rounds


def case_row(study: Study | None, records: list[Record]) -> Row:
    row: Row = dict(records[0]["case"])
    if failed := next((record for record in records if record["status"] != "ok"), None):
        return row | {"status": failed["status"], "detail": failed.get("detail", "")}
    rounds = Rounds(records)
    seconds = estimate(rounds.of(MAIN))
    row |= {"status": "ok", "detail": "", **seconds.columns("seconds"), "rounds": len(records)}
    facts = middle_facts(records)
    for amount, rate in (("bytes_moved", "gb_per_s"), ("flops", "gflop_per_s")):
        if amount in facts:
            row |= seconds.rate(facts.pop(amount) / 1e9).columns(rate)
    baselines = [part for part in records[0]["samples"] if part != MAIN]
    row |= {f"{part}_seconds": estimate(rounds.of(part)).value for part in baselines}
    if "sequence" in baselines:
        row |= rounds.ratio("sequence").columns("speedup")
    row |= {name: value for name, value in facts.items() if name not in row}
    if study and study.figures:
        row |= study.figures(row, rounds)
    if "verdict" in row and len(records) < 2:  # one round says nothing of the spread
        row["verdict"] = "unclear"
    return row | {"noise": noise(row, rounds)}


def middle_facts(records: list[Record]) -> Row:
    """The facts of the round with the middle time."""
    by_time = sorted(records, key=lambda record: median(record["samples"][MAIN]))
    return dict(by_time[len(records) // 2].get("facts", {}))
