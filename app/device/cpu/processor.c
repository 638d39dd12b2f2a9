#include "device/cpu/processor.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

#define SETS(set)                                                                                  \
    {                                                                                              \
        &cpu_kernels_##set##_F32, &cpu_kernels_##set##_F64, &cpu_kernels_##set##_I32,              \
            &cpu_kernels_##set##_I64                                                               \
    }

#ifdef __x86_64__
#include <cpuid.h>

// A processor without fused multiply-add takes the portable kernels, and does it in software.
static const Variant variants[] = {
    {"avx512", SETS(avx512), 8}, {"avx2", SETS(avx2), 16}, {"portable", SETS(portable), 1000}};

const Variant *processor_variants(int *count) {
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    *count = 1 + avx2 + avx512;
    return variants + COUNT_OF(variants) - *count;
}

void processor_describe(DeviceInfo *info) {
    unsigned words[13] = {0};
    for (unsigned part = 0; part < 3; part++) {
        unsigned *to = words + 4 * part;
        __get_cpuid(0x80000002 + part, to, to + 1, to + 2, to + 3);
    }
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ') {
        length--;
    }
    snprintf(info->name, sizeof info->name, "%.*s", length ? length : 3, length ? brand : "CPU");
    info->vendor = __builtin_cpu_is("intel") ? VENDOR_INTEL
                   : __builtin_cpu_is("amd") ? VENDOR_AMD
                                             : VENDOR_OTHER;
}

#else

const Variant *processor_variants(int *count) {
    static const Variant portable = {"portable", SETS(portable), 100};
    *count = 1;
    return &portable;
}

void processor_describe(DeviceInfo *info) {
    snprintf(info->name, sizeof info->name, "CPU");
}

#endif
