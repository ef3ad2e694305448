import numpy as np
import pandas as pd
import pytest
from helpers import FROZEN, saved_run

import gpu_study as gs
from gpu_study.store import folder as store


def test_the_frozen_version_1_run_opens_whole():
    run = gs.load(FROZEN)
    assert run.complete
    for study in run.axes:
        then = pd.read_csv(FROZEN / f"{study}.csv")
        numbers = (
            then.select_dtypes("number")
            .dropna(axis="columns", how="all")
            .drop(columns="order", errors="ignore")
        )
        now = run.study(study)
        assert list(now.status) == list(then.status)
        np.testing.assert_allclose(
            now[numbers.columns].astype(float), numbers, rtol=1e-8, atol=1e-12
        )


def test_a_record_cut_anywhere_loads_up_to_the_cut(copy):
    whole = (copy / "vadd.jsonl").read_bytes()
    for cut in range(0, len(whole), 397):
        (copy / "vadd.jsonl").write_bytes(whole[:cut])
        assert sum(map(len, gs.load(copy).records["vadd"].values())) == whole[:cut].count(b"\n")


@pytest.mark.parametrize("damage", [b"\0\0\xff", b"[]", b'{"case":{},"round":0,"status":"ok"}'])
def test_damage_inside_a_record_is_reported_by_file_and_line(copy, damage):
    lines = (copy / "pipes.jsonl").read_bytes().split(b"\n")
    (copy / "pipes.jsonl").write_bytes(b"\n".join([*lines[:2], damage, *lines[3:]]))
    with pytest.raises(gs.StudyError, match=r"pipes\.jsonl, line 3 is damaged"):
        gs.load(copy)


def test_a_newer_format_is_refused_by_name(copy):
    (copy / "run.json").write_text('{"format": 2}')
    with pytest.raises(gs.StudyError, match="format version 2"):
        gs.load(copy)


def test_no_run_overwrites_another(tmp_path):
    header = store.read_header(FROZEN) | {"label": "../x y"}
    folders = {store.create(tmp_path, header) for _ in range(3)}
    assert folders == set(tmp_path.iterdir()) and len(folders) == 3


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    run = saved_run(tmp_path, {1: "=HYPERLINK(1)"}, name="@SUM(1)")
    assert "'=HYPERLINK(1)" in run.csv("mine") and "'@SUM(1)" in run.csv("mine")
    assert run.cases.detail.item() == "=HYPERLINK(1)"
