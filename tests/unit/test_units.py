"""Runs each C unit-test program."""
import re

import pytest

from support import BUILD, ROOT, call


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c")))
def test_unit_program(name, tmp_path):
    done = call(BUILD / "tests" / "unit" / name, cwd=tmp_path)
    assert "PASSED" in done.stdout + done.stderr
    if skipped := set(re.findall(r"\[  SKIPPED \] (\w+)$", done.stdout + done.stderr, re.M)):
        pytest.skip(f"{name} passed, but for {', '.join(sorted(skipped))}")
