import re

import pytest
from helpers import FROZEN, ROOT
from matplotlib.figure import Figure

import gpu_study as gs
from gpu_study.reading import offered
from gpu_study.studies import BUILT_IN

EXAMPLES = [gs.load(ROOT / "results/examples" / name) for name in ("h100", "cpu")]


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


@pytest.mark.parametrize("name", of_studies("plots"))
def test_every_plot_of_a_whole_run_has_something_in_it(name):
    drawn = [getattr(gs.plot, name)(run) for run in EXAMPLES]
    panels = [axes for figure in drawn for axes in figure.axes if axes.axison]
    assert panels and all(axes.has_data() for axes in panels)


@pytest.mark.parametrize("name", of_studies("reading"))
def test_every_reading_finds_something_in_a_whole_run(name):
    assert any(repr(getattr(gs.findings, name)(run) or "") for run in EXAMPLES)


@pytest.mark.parametrize("name", of_studies("reading"))
def test_every_reading_reads_any_slice_of_a_run(name):
    for cases in slices():
        assert not re.search(r"\bnan\b|<NA>", repr(getattr(gs.findings, name)(cases)))
