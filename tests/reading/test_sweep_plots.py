import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import saved_run

import gpu_study as gs


def own_cases(**axes):
    """A user's study in which each case is slower than the one before."""
    cases = pd.DataFrame(itertools.product(*axes.values()), columns=list(axes))
    cases.insert(0, "study", "mine")
    cases.insert(0, "run", "one")
    seconds = 1e-3 * (1 + cases.index.to_numpy())
    return with_figure(cases.assign(status="ok", detail=""), "seconds", seconds)


def with_figure(cases, name, values):
    return cases.assign(**{name + end: values for end in ("", "_low", "_high")})


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_failed_case_is_a_gap_in_its_line_and_never_zero(tmp_path):
    run = saved_run(tmp_path, {1: [1.0], 2: "fell over", 4: [3.0]})
    assert list(pd.isna(gs.plot.sweep(run).axes[0].lines[0].get_ydata())) == [False, True, False]


def test_an_axis_of_whole_numbers_has_no_ticks_between_them():
    ticks = gs.plot.sweep(own_cases(offset=[0, 1])).axes[0].get_xticks()
    assert {0, 1} <= set(ticks) and all(tick == int(tick) for tick in ticks)


def test_the_legend_names_the_axes_and_only_what_has_a_line():
    cases = own_cases(tile=[8, 16], fast=[False, True], count=[0, 1, 2])
    cases.loc[(cases.tile == 16) & cases.fast, ["status", "seconds"]] = "wrong", np.nan
    figure = gs.plot.sweep(cases)
    assert legend_of(figure) == ["tile 8, fast no", "tile 8, fast yes", "tile 16, fast no"]
    assert figure.legends[0].get_title().get_text() == "Failed: tile 16, fast yes (wrong)"


def test_a_sweep_with_too_many_lines_shows_its_best_cases_as_bars():
    cases = own_cases(a=[1, 2, 3], b=[1, 2, 3], c=[1, 2, 3], d=["x", "y"])
    [axes] = gs.plot.sweep(cases[::-1]).axes
    assert axes.get_yticklabels()[0].get_text() == "a 1, b 1, c 1, d x"
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(range(1, 25))


def test_cold_rates_stand_beside_warm_ones():
    cases = with_figure(own_cases(count=[1, 2]), "gb_per_s", [1.0, 2.0])
    figures = {"device_seconds": 1e-4, "device_gb_per_s": [10.0, 20.0], "cold_seconds": 4e-4}
    for name, values in figures.items():
        cases = with_figure(cases, name, values)
    figure = gs.plot.sweep(cases)
    warm, cold, *_ = (list(line.get_ydata()) for line in figure.axes[1].lines)
    assert (warm, cold) == ([10, 20], pytest.approx([2.5, 5]))
    assert legend_of(figure) == ["warm caches", "cold caches"]
