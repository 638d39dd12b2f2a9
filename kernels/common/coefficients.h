// The constants of exp, log, sinpi and cospi for floats of ELEMENT_BYTES. They are part of the
// format, so none may change. This file may be included again, for the other size.
#undef LOG2_E
#undef LN2_HIGH
#undef LN2_LOW
#undef PI_HIGH
#undef PI_LOW
#undef ROOT_OF_HALF
#undef EXP_LOWEST
#undef EXP_HIGHEST
#undef EXP_TERMS
#undef LOG_TERMS
#undef SINE_TERMS
#undef COSINE_TERMS

// Polynomials are listed from the highest power down, as FIRST(c) NEXT(c) NEXT(c) ...
// clang-format off
#if ELEMENT_BYTES == 4
#define LOG2_E 0x1.715476p+0f
#define LN2_HIGH 0x1.62e43p-1f
#define LN2_LOW (-0x1.05c61p-29f)
#define PI_HIGH 0x1.921fb6p+1f
#define PI_LOW (-0x1.777a5cp-24f)
#define ROOT_OF_HALF 0x1.6a09e6p-1f
#define EXP_LOWEST (-104)
#define EXP_HIGHEST 89
#define EXP_TERMS \
    FIRST(0x1.6a4f2p-10) NEXT(0x1.123984p-7) NEXT(0x1.5558aep-5) NEXT(0x1.555492p-3) \
    NEXT(0x1.fffffcp-2)
#define LOG_TERMS \
    FIRST(0x1.65f792p-4) NEXT(-0x1.250e42p-3) NEXT(0x1.317fa6p-3) NEXT(-0x1.535b18p-3) \
    NEXT(0x1.98d32ap-3) NEXT(-0x1.0004acp-2) NEXT(0x1.5556f2p-2) NEXT(-0x1.fffffap-2)
#define SINE_TERMS \
    FIRST(-0x1.2db5a6p-1) NEXT(0x1.465facp+1) NEXT(-0x1.4abbbep+2)
#define COSINE_TERMS \
    FIRST(0x1.d4f7ecp-3) NEXT(-0x1.55b2b6p+0) NEXT(0x1.03c1bp+2) NEXT(-0x1.3bd3ccp+2)
#else
#define LOG2_E 0x1.71547652b82fep+0
#define LN2_HIGH 0x1.62e42fefa39efp-1
#define LN2_LOW 0x1.abc9e3b39803fp-56
#define PI_HIGH 0x1.921fb54442d18p+1
#define PI_LOW 0x1.1a62633145c07p-53
#define ROOT_OF_HALF 0x1.6a09e667f3bcdp-1
#define EXP_LOWEST (-746)
#define EXP_HIGHEST 710
#define EXP_TERMS \
    FIRST(0x1.ad9bf705c7e0bp-26) NEXT(0x1.28ad750026199p-22) NEXT(0x1.71df0f45d7ab5p-19) \
    NEXT(0x1.a01999f8f9ba9p-16) NEXT(0x1.a01a0136d40dap-13) NEXT(0x1.6c16c1843e9d4p-10) \
    NEXT(0x1.1111111124b13p-7) NEXT(0x1.555555555079p-5) NEXT(0x1.555555555550bp-3) \
    NEXT(0x1.000000000000ap-1)
#define LOG_TERMS \
    FIRST(-0x1.8dd96caf72fbfp-6) NEXT(0x1.d2c24fc218f4p-5) NEXT(-0x1.010781c26a60ep-4) \
    NEXT(0x1.bba5fa486f3d8p-5) NEXT(-0x1.b45c34315ba5fp-5) NEXT(0x1.dc98c647aaa86p-5) \
    NEXT(-0x1.00cfe9d6076a6p-4) NEXT(0x1.1169f74bf9b3ap-4) NEXT(-0x1.2489441f071fp-4) \
    NEXT(0x1.3b0d78f1aa389p-4) NEXT(-0x1.5555773f868e8p-4) NEXT(0x1.745d58d5656c3p-4) \
    NEXT(-0x1.99999a9b38bbdp-4) NEXT(0x1.c71c702dc6bbp-4) NEXT(-0x1.fffffff3c80cfp-4) \
    NEXT(0x1.249249275eaf8p-3) NEXT(-0x1.555555556ae55p-3) NEXT(0x1.9999999994d73p-3) \
    NEXT(-0x1.ffffffffffe8p-3) NEXT(0x1.555555555556bp-2) NEXT(-0x1p-1)
#define SINE_TERMS \
    FIRST(0x1.e3fc11fc5fecp-12) NEXT(-0x1.e3009029546e3p-8) NEXT(0x1.50783003bc222p-4) \
    NEXT(-0x1.32d2cce31c4b2p-1) NEXT(0x1.466bc67758c4fp+1) NEXT(-0x1.4abbce625be46p+2)
#define COSINE_TERMS \
    FIRST(-0x1.b034583621ff4p-14) NEXT(0x1.f9c4adb21b531p-10) NEXT(-0x1.a6d1e238e41bep-6) \
    NEXT(0x1.e1f50675b207dp-3) NEXT(-0x1.55d3c7e3bfe56p+0) NEXT(0x1.03c1f081b5a52p+2) \
    NEXT(-0x1.3bd3cc9be45dep+2)
#endif
// clang-format on
