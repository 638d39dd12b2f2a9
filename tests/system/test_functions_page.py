"""The constants and test vectors of docs/functions.md hold."""
import re

import numpy as np
import pytest

from agreement import TYPES, Cases, differences
from evaluator import functions
from support import ROOT

PAGE = (ROOT / "docs" / "functions.md").read_text()
POLYNOMIALS = {"E": "exp_terms", "L": "log_terms", "S": "sine_terms", "C": "cosine_terms"}
FLOATS = ["f32", "f64"]


def table_under(heading):
    section = PAGE.split(f"# {heading}\n")[1].split("\n#")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in row] for row in rows[2:]]


def exactly(type, texts):
    numbers = [float.fromhex(text) for text in texts]
    values = np.array(numbers, TYPES[type])
    assert values.tolist() == numbers
    return values


@pytest.mark.parametrize("type", FLOATS)
def test_constants_are_the_evaluators(type):
    listed = {}
    for name, *cells in table_under("Constants"):
        if text := cells[FLOATS.index(type)]:
            term = re.fullmatch(r"([A-Z])(\d+)", name)
            terms = listed.setdefault(POLYNOMIALS[term[1]] if term else name, [])
            assert len(terms) == (int(term[2]) if term else 0)
            terms.insert(0, text)
    expected = vars(functions.CONSTANTS[TYPES[type]().itemsize])
    assert not differences({name: exactly(type, listed[name]) for name in listed}, expected)


def test_vectors_hold(device, tmp_path):
    cases, listed = Cases(), {}
    for type in FLOATS:
        for function in ["exp", "log", "sinpi", "cospi"]:
            _, arguments, results = zip(*(row for row in table_under(type) if row[0] == function))
            matrix = cases.matrix(exactly(type, arguments)[np.newaxis])
            cases.output(f"{function}_{type}", f"{function}({matrix})")
            listed[f"{function}_{type}"] = exactly(type, results)[np.newaxis]
    assert not differences(cases.evaluated, listed)
    cases.check(tmp_path, device)
