from helpers import saved_run

from gpu_study.store.provenance import differing


def test_a_change_in_the_code_of_a_studys_kind_is_named_and_no_other_studys(tmp_path):
    base, new = (saved_run(tmp_path, {1: [1]}) for _ in range(2))
    files = ["studies/every_pattern/trial.py", "studies/gemm/trial.py"]
    for run, digest in ((base, "old"), (new, "new")):
        run.header["studies"]["mine"]["kind"] = "every_pattern"
        run.header["code"] = dict.fromkeys(files, digest)
    assert differing(base, new) == {f"gpu_study: {files[0]}": ("old", "new")}
