import pytest

import gpu_study as gs
from gpu_study.measure.params_file import merged


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_yaml_file_means_what_the_command_line_means(tmp_path, encoding):
    file = tmp_path / "p.yaml"
    file.write_bytes(
        "Label: no\r\nn: 010\r\nvadd:\r\n  size: [1e6, 4 KiB]\r\ndtype: int\r\n".encode(encoding)
    )
    options = merged(file, ["DTYPE = int4"], [], profile="quick", label=None)
    assert (options["label"], options["profile"]) == ("no", "quick")
    assert options["axes"] == {"n": "010", "vadd.size": ["1e6", "4 KiB"], "DTYPE": "int4"}


def test_list_items_stay_as_written(tmp_path):
    (tmp_path / "p.yaml").write_text('mode: ["+", "", "8,8", " a ", no, "null", null, [16, 4]]')
    values = merged(tmp_path / "p.yaml", [], [])["axes"]["mode"]
    assert values == ["+", "", "8,8", " a ", "no", "null", "None", "(16, 4)"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("profil: quick", 'Did you mean "profile"'),
        ("size: 4K\nSize: 8K", "size is given twice"),
        ("pipes:\n\xa0\xa0size: 4K", "indent line 2 with plain spaces"),
        ("- 4K", "must hold lines"),
        ("size: [4K", "Cannot read"),
        ("size: &a [1]\nn: [*a, *a]", "plain values"),
    ],
)
def test_a_bad_yaml_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(gs.StudyError, match=cause):
        merged(tmp_path / "p.yaml", [], [])
