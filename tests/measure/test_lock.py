import fcntl
import os

import pytest

from gpu_study.measure import lock


@pytest.mark.parametrize("is_readable", [True, False])
def test_another_users_lock_file_is_used_or_gone_around(device, tmp_path, monkeypatch, is_readable):
    theirs = tmp_path / "gpu-study-cpu.lock"
    theirs.touch()
    real_open = os.open

    def as_another_user(path, flags):  # the superuser is refused nothing
        if path == theirs and (flags & (os.O_CREAT | os.O_ACCMODE) or not is_readable):
            raise PermissionError
        return real_open(path, flags)

    monkeypatch.setenv("GPU_STUDY_LOCKS", str(tmp_path))
    monkeypatch.setattr(os, "open", as_another_user)
    if not device.info.is_cpu:
        pytest.skip("this lock is the processor's")
    with lock.taking_turns(device.info):
        held = theirs if is_readable else tmp_path / f"gpu-study-cpu-{os.getuid()}.lock"
        with held.open() as file, pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
