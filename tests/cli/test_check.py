from helpers import cli


def test_check_exits_1_for_serial():
    done = cli("check", "Serial", "-n", 3, "--device", "pocl")
    assert done.returncode == 1
    assert all(word in done.stdout for word in ("t1", "tN", "speedup", "1 in flight", "verdict"))
