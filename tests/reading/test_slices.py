import re

import pandas as pd
import pytest
from helpers import FROZEN, saved_run
from matplotlib.figure import Figure

import gpu_study as gs
from gpu_study.reading import offered
from gpu_study.studies import BUILT_IN


def of_studies(module):
    return [name for study in BUILT_IN.values() for name in offered(f"{study.package}.{module}")]


def slices():
    """The frozen run whole, with nothing measured, and down to single cases."""
    cases = gs.load(FROZEN).cases
    yield from (cases, cases.iloc[:0], cases[cases.status != "ok"])
    yield gs.load(FROZEN).narrowed({"vadd": {"size": []}, "submission": {"n": []}}).study("vadd")
    for place in (0, 1, -1):
        yield cases.groupby("study").nth(place)


@pytest.mark.parametrize("name", of_studies("plots"))
def test_every_plot_draws_any_slice_of_a_run(name):
    for cases in slices():
        figure = getattr(gs.plot, name)(cases)
        assert isinstance(figure, Figure) and figure.alt
        figure.draw_without_rendering()


@pytest.mark.parametrize("name", of_studies("reading"))
def test_every_reading_reads_any_slice_of_a_run(name):
    for cases in slices():
        assert not re.search(r"\bnan\b|<NA>", repr(getattr(gs.findings, name)(cases)))


def test_a_failed_case_is_a_gap_in_its_line_and_never_zero(tmp_path):
    run = saved_run(tmp_path, {1: [1.0], 2: "fell over", 4: [3.0]})
    assert list(pd.isna(gs.plot.sweep(run).axes[0].lines[0].get_ydata())) == [False, True, False]
