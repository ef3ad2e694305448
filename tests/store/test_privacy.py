import getpass
import socket

import pytest

from gpu_study.store.privacy import restore_paths, scrub, scrub_paths


@pytest.fixture(autouse=True)
def someone(monkeypatch):
    monkeypatch.setenv("HOME", "/home/max")
    monkeypatch.setattr(getpass, "getuser", lambda: "max")
    monkeypatch.setattr(socket, "gethostname", lambda: "node7")


@pytest.mark.parametrize(
    ("real", "stored"),
    [
        ("/home/max", "~"),
        ("/home/max/a b.npy", "~/a b.npy"),
        ("-I/home/max/include -I /tmp/max_node7/x", "-I~/include -I /tmp/<user>_<host>/x"),
        ("-I/scratch/max/include", "-I/scratch/<user>/include"),
        ("../max/data", "../<user>/data"),
        ("/home/maxine/x", "/home/maxine/x"),
        ("/mnt/home/max/x", "/mnt/home/<user>/x"),
        ("data/max/x.npy", "data/<user>/x.npy"),
        ("/data/my files/max/x", "/data/my files/<user>/x"),
        ("max", "max"),
        ("min/max", "min/max"),
    ],
)
def test_paths_are_scrubbed_and_restored_and_other_values_stay(real, stored):
    assert scrub_paths({real: [real, 1]}) == {stored: [stored, 1]}
    assert restore_paths(stored) == real


def test_scrubbing_twice_changes_nothing_even_for_a_user_called_user(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "user")
    assert scrub(scrub("user@node7:/home/max/x")) == "<user>@<host>:~/x"
