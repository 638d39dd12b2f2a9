"""Both sides of each row in the manual's table from NumPy give the same values."""
import re

import numpy as np
import pytest

from support import ROOT, run_workunit


def test_each_row_means_the_same(tmp_path):
    page = (ROOT / "docs/numpy.md").read_text().partition("Statements and draws")[0]
    given = re.findall(r"^(\w+) = (.*)", page, re.M)
    rows = re.findall(r"^\| `(.*)` \| `(.*)` \|$", page, re.M)
    outputs = run_workunit(tmp_path, "\n".join([
        *(f"{name} = {value}" for name, value in given),
        *(f"output o{number} = {ours}" for number, (_, ours) in enumerate(rows))]))
    names = {"np": np, **{name: np.array(eval(value)) for name, value in given}}
    assert len(rows) > 30
    for number, (theirs, _) in enumerate(rows):
        want = np.atleast_2d(eval(theirs.replace("\\|", "|"), names)).astype(float)
        assert np.atleast_2d(outputs[f"o{number}"]) == pytest.approx(want), theirs
