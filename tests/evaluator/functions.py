"""exp, log, sinpi and cospi. The format fixes their methods and coefficients."""
import re
import types

import numpy as np

from .arithmetic import fma

# Polynomials are listed from the highest power down.
F32 = """
    log2_e 0x1.715476p+0
    ln2_high 0x1.62e43p-1
    ln2_low -0x1.05c61p-29
    pi_high 0x1.921fb6p+1
    pi_low -0x1.777a5cp-24
    root_of_half 0x1.6a09e6p-1
    exp_terms 0x1.6a4f2p-10 0x1.123984p-7 0x1.5558aep-5 0x1.555492p-3 0x1.fffffcp-2
    log_terms 0x1.65f792p-4 -0x1.250e42p-3 0x1.317fa6p-3 -0x1.535b18p-3 0x1.98d32ap-3
        -0x1.0004acp-2 0x1.5556f2p-2 -0x1.fffffap-2
    sine_terms -0x1.2db5a6p-1 0x1.465facp+1 -0x1.4abbbep+2
    cosine_terms 0x1.d4f7ecp-3 -0x1.55b2b6p+0 0x1.03c1bp+2 -0x1.3bd3ccp+2
"""
F64 = """
    log2_e 0x1.71547652b82fep+0
    ln2_high 0x1.62e42fefa39efp-1
    ln2_low 0x1.abc9e3b39803fp-56
    pi_high 0x1.921fb54442d18p+1
    pi_low 0x1.1a62633145c07p-53
    root_of_half 0x1.6a09e667f3bcdp-1
    exp_terms 0x1.ad9bf705c7e0bp-26 0x1.28ad750026199p-22 0x1.71df0f45d7ab5p-19
        0x1.a01999f8f9ba9p-16 0x1.a01a0136d40dap-13 0x1.6c16c1843e9d4p-10 0x1.1111111124b13p-7
        0x1.555555555079p-5 0x1.555555555550bp-3 0x1.000000000000ap-1
    log_terms -0x1.8dd96caf72fbfp-6 0x1.d2c24fc218f4p-5 -0x1.010781c26a60ep-4
        0x1.bba5fa486f3d8p-5 -0x1.b45c34315ba5fp-5 0x1.dc98c647aaa86p-5 -0x1.00cfe9d6076a6p-4
        0x1.1169f74bf9b3ap-4 -0x1.2489441f071fp-4 0x1.3b0d78f1aa389p-4 -0x1.5555773f868e8p-4
        0x1.745d58d5656c3p-4 -0x1.99999a9b38bbdp-4 0x1.c71c702dc6bbp-4 -0x1.fffffff3c80cfp-4
        0x1.249249275eaf8p-3 -0x1.555555556ae55p-3 0x1.9999999994d73p-3 -0x1.ffffffffffe8p-3
        0x1.555555555556bp-2 -0x1p-1
    sine_terms 0x1.e3fc11fc5fecp-12 -0x1.e3009029546e3p-8 0x1.50783003bc222p-4
        -0x1.32d2cce31c4b2p-1 0x1.466bc67758c4fp+1 -0x1.4abbce625be46p+2
    cosine_terms -0x1.b034583621ff4p-14 0x1.f9c4adb21b531p-10 -0x1.a6d1e238e41bep-6
        0x1.e1f50675b207dp-3 -0x1.55d3c7e3bfe56p+0 0x1.03c1f081b5a52p+2 -0x1.3bd3cc9be45dep+2
"""


def read_constants(dtype, text):
    return types.SimpleNamespace(**{
        name: np.array([float.fromhex(number) for number in numbers.split()], dtype)
        for name, numbers in re.findall(r"(\w+)((?:\s+-?0x\S+)+)", text)})


CONSTANTS = {4: read_constants(np.float32, F32), 8: read_constants(np.float64, F64)}


def polynomial(x, coefficients):
    total = np.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def exp(x):
    k = CONSTANTS[x.itemsize]
    x = np.clip(x, -1000, 1000)
    rounder = x.dtype.type(1.5 * 2 ** np.finfo(x.dtype).nmant)
    n = fma(x, k.log2_e, rounder) - rounder  # the integer nearest to the exact product
    r = fma(n, -k.ln2_low, fma(n, -k.ln2_high, x))
    return np.ldexp(polynomial(r, [*k.exp_terms, 1, 1]), np.nan_to_num(n).astype(np.int32))


def log(x):
    k = CONSTANTS[x.itemsize]
    ordinary = (x > 0) & np.isfinite(x)
    fraction, exponent = np.frexp(np.where(ordinary, x, np.ones_like(x)))
    low = fraction < k.root_of_half
    f = np.where(low, 2 * fraction, fraction) - 1
    near_zero = fma(polynomial(f, k.log_terms) * f, f, f)
    result = fma((exponent - low).astype(x.dtype), k.ln2_high, near_zero)
    return np.where(ordinary, result, np.log(x))


def sine_after(x, quarters):
    """sinpi(|x| + quarters / 2), with every zero as +0."""
    k = CONSTANTS[x.itemsize]
    x = np.fmod(abs(x), 2)
    n = np.rint(2 * x)
    r = x - n / 2
    odd = fma(r, k.pi_high, r * polynomial(r * r, [*k.sine_terms, *k.pi_low]))
    even = polynomial(r * r, [*k.cosine_terms, 1])
    return np.choose((np.nan_to_num(n).astype(int) + quarters) % 4, [odd, even, 0 - odd, -even])


def sinpi(x):
    sine = sine_after(x, 0)
    return np.where(np.signbit(x), -sine, sine)


def cospi(x):
    return sine_after(x, 1)
