"""Values mean the same however they are typed, and mistakes are named before any work."""

import numpy as np
import pytest
from helpers import cli
from hypothesis import given
from hypothesis import strategies as st

import gpu_study as gs
from gpu_study.axes import Choice, Count, Size, size_text
from gpu_study.drivers import driver_settings
from gpu_study.options import merged
from gpu_study.planning import find_studies, read_axes


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        *((text, [4096]) for text in ("4k", "4K", " 4 KiB ", "4kb", "4096", "4_096", "4096 B")),
        *((value, [4096]) for value in (4096, 4096.0, np.int64(4096), "'4K'", ["4K", 4096])),
        *(
            (text, [4096, 8192])
            for text in ("4K, 8K", "4K;8K", "4 KiB 8 KiB", "[4K, 8K]", "4K,8K,")
        ),
        *((value, [10**6]) for value in ("1e6", 1e6, "1E+6")),
        ("1.5M", [3 * 2**19]),
        ("64K,256K", [2**16, 2**18]),
        (np.array([4, 8]), [4, 8]),
    ],
)
def test_sizes_are_read_as_people_type_them(typed, values):
    assert Size().parse("size", typed) == values


@given(st.integers(1, 2**40))
def test_a_size_that_is_printed_can_be_typed_back(size):
    assert Size().one("size", size_text(size).replace(",", "")) == size


@pytest.mark.parametrize(
    "typed", [0, -4, "0K", "1e99", "4 kittens", True, "", 1.5, float("nan"), {"a": 1}]
)
def test_a_size_that_makes_no_sense_is_refused(typed):
    with pytest.raises(gs.StudyError, match="size"):
        Size().parse("size", typed)


@pytest.mark.parametrize("typed", ["1,000,000", "65,536", "4,096", "1 000 000"])
def test_digit_groups_are_called_ambiguous(typed):
    with pytest.raises(gs.StudyError, match="one number or several"):
        Size().parse("size", typed)


def test_counts_and_names_are_read_as_people_type_them():
    assert Count().parse("n", "1,128") == [1, 128]
    patterns = Choice(["serial", "multiple_queue"])
    assert patterns.parse("pattern", "Multiple-Queue") == patterns.parse(
        "pattern", "multiple queue"
    )
    assert patterns.parse("pattern", "SERIAL multiple_queue") == ["serial", "multiple_queue"]


def test_an_axis_can_be_set_for_one_study():
    chosen = read_axes(
        find_studies(["Pipes, VADD"]), {"vadd.size": "8", "Size": "4K", "dtype": "INT4"}
    )
    assert chosen == {"pipes": {"size": [4096], "dtype": ["int4"]}, "vadd": {"size": [8]}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_yaml_file_means_what_the_command_line_means(tmp_path, encoding):
    file = tmp_path / "p.yaml"
    file.write_bytes(
        "Label: no\r\nn: 010\r\nvadd:\r\n  size: [1e6, 4 KiB]\r\ndtype: int\r\n".encode(encoding)
    )
    options = merged(file, ["DTYPE = int4"], [], profile="quick", label=None)
    assert (options["label"], options["profile"]) == ("no", "quick")
    assert options["axes"] == {"n": "010", "vadd.size": ["1e6", "4 KiB"], "DTYPE": "int4"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("profil: quick", 'Did you mean "profile"'),
        ("size: 4K\nSize: 8K", "size is given twice"),
        ("- 4K", "must hold lines"),
        ("size: [4K", "Cannot read"),
        ("size: &a [1]\nn: [*a, *a]", "plain values"),
    ],
)
def test_a_bad_yaml_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(gs.StudyError, match=cause):
        merged(tmp_path / "p.yaml", [], [])


def test_a_misspelt_driver_variable_is_refused():
    with pytest.raises(gs.StudyError, match='Did you mean "CUDA_DEVICE_MAX_CONNECTIONS"'):
        driver_settings({"CUDA_DEVICE_MAX_CONECTIONS": 32})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run pipse", 'Did you mean "pipes"'),
        ("run pipes --device pocll", 'Did you mean "pocl"'),
        ("run pipes --device 77", "Devices: 0 "),
        ("run pipes --profile fast", "quick, default, full"),
        ("run pipes -a sise=4K", 'Did you mean "size"'),
        ("run pipes -a dtype=int5", "int, int4, int16"),
        ("run pipes -a size", 'has no "="'),
        ("run pipes -a size=100 -a dtype=int16", "not a whole number of 64-byte int16 packets"),
        ("run submission -a n=5000", "from 1 to 4,096"),
        ("run pipes --rounds 0", "rounds must be"),
        ("run pipes --timeout soon", "timeout"),
        ("check queue", "multiple_queue"),
        ("check serial -n 1e6", "from 1 to 1,024"),
        ("report nowhere", "is not a run"),
        ("run --resume nowhere --profile quick", "keeps its own settings"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_leaves_nothing(tmp_path, arguments, cause):
    done = cli(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_sweep_past_the_limit_is_refused(run, tmp_path):
    with pytest.raises(gs.StudyError, match="The limit is 10,000"):
        run("pipes", size=range(64, 64_000, 64))
    with pytest.raises(gs.StudyError, match="at most 10,000"):
        run("pipes", size=range(1, 10**12))
    assert not list(tmp_path.iterdir())
