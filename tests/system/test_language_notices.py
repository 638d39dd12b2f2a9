"""Forms that are defined but seldom meant keep their value, and get one notice."""
import pytest

from support import CPU, EXAMPLES, load_outputs, lockstep, write_workunit

MATRIX = "A = [[1, 2], [3, 4]]"


@pytest.mark.parametrize("expression, value, notice", [
    ("A[2, 2]", 1, "the index 2 is outside 0 to 1, so it wraps round to 0"),
    ("A[:, -3]", [[2], [4]], "the index -3 is outside 0 to 1, so it wraps round to 1"),
    ("A[[1, 0], :]", [[3, 2]], "a row of indices picks one element from each column"),
    ("A[:, [1, 0].T]", [[2], [3]], "a column of indices picks one element from each row"),
    ("A[1, -2]", 3, None),
    ("A[[1, 0].T, :]", [[3, 4], [1, 2]], None),
    ("A[:, [1, 0]]", [[2, 1], [4, 3]], None),
    ("A[[1, 0], [0, 1]]", [[3, 2]], None),
    ("A[[1], :1]", [[3]], None),
    ("A[:, :]", [[1, 2], [3, 4]], None),
])
def test_index(expression, value, notice, tmp_path):
    workunit = write_workunit(tmp_path, f"{MATRIX}\noutput x = {expression}\ny = {expression}")
    stderr = lockstep("run", workunit, "-o", tmp_path / "job.npz", *CPU).stderr
    assert load_outputs(tmp_path / "job.npz")["x"].tolist() == value
    assert stderr.count("job.wu:") == bool(notice)
    assert not notice or f"job.wu:3: {notice}" in stderr


def test_no_output(tmp_path):
    workunit = write_workunit(tmp_path, MATRIX)
    assert "will hold no values" in lockstep("check", workunit).stderr
    assert lockstep("check", workunit, "--quiet").stderr == ""


def test_examples_raise_no_doubt():
    assert [workunit.name for workunit in EXAMPLES.glob("*.wu")
            if workunit.name in lockstep("check", workunit).stderr] == []
