"""Small stored runs of the built-in studies, with times that a test chooses."""

import json

from helpers import FROZEN

import gpu_study as gs
from gpu_study.store.folder import read_header


def stored(folder, study, cases, rounds=3, **about):
    """Each case is (its axes, its samples by part or a status, its facts).

    A sample is one time for all rounds, or a list with a time for each.
    """
    about = {"axes": list(cases[0][0]), "cases": len(cases), **about}
    header = read_header(FROZEN) | {"studies": {study: about}}
    header["settings"] |= {"rounds": rounds, "axes": {study: {}}}
    lines = []
    for case, outcome, facts in cases:
        if isinstance(outcome, str):
            lines.append({"case": case, "round": 0, "status": outcome, "detail": "planted"})
            continue
        for number in range(rounds):
            samples = {
                part: [times[number] if isinstance(times, list) else times]
                for part, times in outcome.items()
            }
            record = {"status": "ok", "samples": samples, "facts": facts}
            lines.append({"case": case, "round": number, **record})
    (folder / "run.json").write_text(json.dumps(header))
    (folder / f"{study}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return gs.load(folder)


def submitted(pattern, n, speedup, in_flight=None, fused=None):
    """A case of `submission`, with kernels of 10 ms. A status may stand for its speedup."""
    case = {"pattern": pattern, "n": n, "group_size": 1}
    if isinstance(speedup, str):
        return case, speedup, {}
    samples = {"case": 0.01 * n / speedup, "kernel": 0.01, "fused": 0.01 * n / (fused or n)}
    order = " ".join(map(str, range(2 * n)))
    facts = {"in_flight": in_flight or round(speedup), "order": order, "mechanism": "queues"}
    return case, samples, facts


def lines_of(figure):
    """The y values of each labelled line in a figure's first panel."""
    return {line.get_label(): list(line.get_ydata()) for line in figure.axes[0].lines}
