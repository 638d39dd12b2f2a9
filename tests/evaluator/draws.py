"""Philox4x32-10, and the distributions made from its words."""
import numpy as np

from .functions import cospi, log, sinpi

LOW, HALF = np.uint64(0xffffffff), np.uint64(32)


def philox(counter, key):
    """Four arrays of 32-bit words from four counter words and two key words."""
    a, b, c, d = np.broadcast_arrays(*(np.array(word, np.uint64, ndmin=1) for word in counter))
    for step in range(10):
        first = np.uint64((key[0] + step * 0x9e3779b9) % 2**32)
        second = np.uint64((key[1] + step * 0xbb67ae85) % 2**32)
        p, q = a * np.uint64(0xd2511f53), c * np.uint64(0xcd9e8d57)
        a, b, c, d = (q >> HALF) ^ b ^ first, q & LOW, (p >> HALF) ^ d ^ second, p & LOW
    return a, b, c, d


class Draw:
    """One random call of a workunit. Each method gives its first `count` elements."""

    def __init__(self, seed, stream, number):
        self.key = (seed % 2**32, seed >> 32)
        self.counter = (number % 2**32, (number >> 32) + (stream >> 32), stream % 2**32)

    def words32(self, count):
        blocks = philox((np.arange((count + 3) // 4), *self.counter), self.key)
        return np.stack(blocks, axis=1).ravel()[:count]

    def words64(self, count):
        halves = self.words32(2 * count)
        return halves[0::2] | halves[1::2] << HALF

    def uniform(self, count, dtype):
        if dtype == np.float32:
            return (self.words32(count) >> np.uint64(8)).astype(dtype) * dtype(2**-24)
        return (self.words64(count) >> np.uint64(11)).astype(dtype) * 2**-53

    def normal(self, count, dtype):
        uniforms = self.uniform(count + count % 2, dtype)
        radius, turn = np.sqrt(-2 * log(1 - uniforms[0::2])), 2 * uniforms[1::2]
        return np.stack([radius * cospi(turn), radius * sinpi(turn)], axis=1).ravel()[:count]

    def randint(self, count, low, high):
        words = self.words64(count).tolist()
        return np.array([low + (word * (high - low) >> 64) for word in words], np.int64)
