// Correctly rounded f32 division and square root, for devices whose own are only close.
#pragma once
#include "codegen/thread_code.h"

Register write_soft_division(ThreadCode *code, Register a, Register b);
Register write_soft_sqrt(ThreadCode *code, Register a);
