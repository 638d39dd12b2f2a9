// `mulmod` in a thread's code. No GPU divides 128 bits.
#pragma once
#include "codegen/thread_code.h"

Register write_multiply_modulo(ThreadCode *code, Register a, Register b, Register m);
