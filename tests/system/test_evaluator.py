"""The naive evaluator itself, against answers that come from elsewhere."""
import numpy as np
import pytest

from agreement import difference
from evaluator import evaluate
from evaluator.arithmetic import FMA, as_stored, fma
from evaluator.draws import philox


@pytest.mark.parametrize("counter, key, words", [  # Random123's known answers
    ([0] * 4, [0] * 2, [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([2**32 - 1] * 4, [2**32 - 1] * 2, [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    ([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0],
     [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1])])
def test_philox(counter, key, words):
    assert np.concatenate(philox(counter, key)).tolist() == words


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fma_equals_the_c_library(dtype):
    generator, size = np.random.default_rng(1), np.dtype(dtype).itemsize
    any_bits = np.frombuffer(generator.bytes(3 * 5000 * size), dtype).reshape(3, -1)
    a, b = generator.standard_normal((2, 5000)).astype(dtype)
    half_digits = np.finfo(dtype).nmant // 2 + 1
    short = (generator.integers(0, 2**half_digits, (2, 5000)) | 1).astype(dtype)
    with np.errstate(all="ignore"):
        for operands in any_bits, (a, b, -a * b), (a, b, a), (*short, a * dtype(1e-30)):
            want = FMA[size](*operands).astype(dtype)
            assert difference(as_stored(fma(*operands)), as_stored(want)) is None


def test_sums_pair_neighbours_and_products_run_in_order():
    outputs = evaluate("""x = [1e16, 1.0, -1e16, 1.0, 3.0]
                          output pairs = sum(x)
                          output chain = x @ ones(5, 1)""")
    assert (outputs["pairs"], outputs["chain"]) == (3, 4)


def test_a_difference_is_found_and_placed():
    want = np.zeros((3, 4), np.float32)
    got = want.copy()
    got[1, 2] = -0.0
    assert difference(want, want) is None
    assert difference(got, want) == \
        "float32(3, 4): 1 wrong, all within [1:2, 2:3]; [1, 2] is -0.0 and should be 0.0"
