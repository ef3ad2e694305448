from helpers import cli, saved_run


def test_many_runs_render_side_by_side_with_the_outlier_named(tmp_path):
    times = {"a": 1, "b": 1.01, "c": 0.99, "<slow>$_$": 2}
    runs = [saved_run(tmp_path, {1: [time] * 5}, label=label).path for label, time in times.items()]
    done = cli("report", *runs, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (
        "run 4 (&lt;slow&gt;$_$) takes 1.99× the usual time"
        in (tmp_path / done.stdout.strip()).read_text()
    )
