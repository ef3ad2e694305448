import json

import mistune
import pytest
from helpers import FROZEN, cli
from staged import command, stored

import gpu_study as gs

ATTACK = "<b>x</b> | *y* [z](http://a) @team"


def test_compare_exits_by_its_verdicts_and_names_what_differs(tmp_path):
    base = stored(tmp_path / "base", {1: 1, 2: 1})
    new = stored(tmp_path / "new", {1: 1, 2: {"status": "error"}}, driver="600.1")
    done = cli("compare", base, new)
    assert done.returncode == 1
    assert "600.1" in done.stdout and "fell over" in done.stdout
    assert command("compare", base, base).exit_code == 0


@pytest.mark.parametrize(
    ("case", "rounds", "why"),
    [([9], 1, "one round gives no interval"), ({"host": 9, "shared": 1}, 5, "another process")],
)
def test_compare_does_not_pass_what_it_cannot_judge(tmp_path, case, rounds, why):
    base = stored(tmp_path / "base", {1: 1})
    with pytest.raises(gs.StudyError, match=f"No case could be judged: .*{why}"):
        command("compare", base, stored(tmp_path / "new", {1: case}, rounds=rounds))
    with pytest.raises(gs.StudyError, match="no measured case in common"):
        command("compare", base, FROZEN)


def test_history_does_not_pass_a_night_that_was_wholly_disturbed(tmp_path):
    for night, case in enumerate([1, 1, 1, 1, {"host": 1, "shared": 1}]):
        stored(tmp_path / str(night), {1: case}, night)
    with pytest.raises(gs.StudyError, match="no undisturbed figure"):
        command("history", tmp_path)


def test_the_first_night_of_a_cluster_is_not_taken_for_one_machines_history(tmp_path):
    for node, case in enumerate([1, {"status": "crashed"}, 1, 2, 2, 2]):
        stored(tmp_path / str(node), {1: case}, node / 86_400, label=f"node{node}")
    done = command("history", tmp_path, "--format", "json")
    data = json.loads(done.stdout)
    assert (done.exit_code, data["steps"]) == (1, [])
    assert [alarm["label"] for alarm in data["alarms"]] == ["node1"]


def test_a_night_that_lost_its_header_is_not_passed_over_but_a_log_is(tmp_path):
    nights = [stored(tmp_path / str(night), {1: 1}, night) for night in range(2)]
    (tmp_path / "jobs.jsonl").write_text('{"job": 1}')
    assert command("history", tmp_path).exit_code == 0
    (nights[1] / "run.json").unlink()
    with pytest.raises(gs.StudyError, match=r"1 is not a run \(run\.json"):
        command("history", tmp_path)


def test_a_history_too_short_for_a_step_does_not_say_passed(tmp_path):
    nights = [stored(tmp_path / str(night), {1: 1}, night) for night in range(4)]
    assert command("history", *nights[:3]).stdout.startswith("History: too few runs")
    assert command("history", *nights).stdout.startswith("History: passed")


def test_a_large_change_in_a_run_that_was_cut_off_is_in_the_table(tmp_path):
    base = stored(tmp_path / "base", {"slow": 1, "usual": 1})
    done = command("compare", base, stored(tmp_path / "new", {"slow": [2], "usual": [1]}))
    rows = [line for line in done.stdout.splitlines() if line.startswith("unfinished")]
    assert done.exit_code == 1 and len(rows) == 1 and "count slow" in rows[0]
    assert " inf" not in done.stdout  # one round has no interval


@pytest.fixture
def nights(tmp_path):
    cases = [f"{ATTACK} {number}" for number in range(100)]
    return [
        stored(tmp_path / str(night), dict.fromkeys(cases, time), night, label=ATTACK)
        for night, time in enumerate([1, 1, 2, 2])
    ]


def test_json_is_alone_on_standard_output(nights):
    done = command("compare", nights[0], nights[2], "--format", "json")
    data = json.loads(done.stdout)
    assert (done.exit_code, data["passed"], data["counts"]) == (1, False, {"slower": 100})
    assert data["base"]["path"] == str(nights[0]) and data["cases"][0]["ratio"] == 2
    done = command("history", *nights, "--format", "json")
    data = json.loads(done.stdout)
    assert (done.exit_code, len(data["runs"]), len(data["steps"])) == (1, 4, 100)
    assert {"run": "2", "step": 2, "stands": True}.items() <= data["steps"][0].items()
    assert command("history", *nights, "--threshold", "150%").exit_code == 0


@pytest.mark.parametrize(("name", "stride"), [("compare", 2), ("history", 1)])
def test_markdown_is_short_and_users_text_stays_text(nights, name, stride):
    text = command(name, *nights[::stride], "--format", "markdown").stdout
    page = mistune.create_markdown(escape=False, plugins=["table"])(text)
    assert page.startswith("<h3>") and page.count("<tr>") == 41 and "60 more rows" in page
    assert not any(tag in page for tag in ("<b>", "<em>", "<a "))
