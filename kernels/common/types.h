// The element types, for host code and kernels alike.
#ifndef COMMON_TYPES_H
#define COMMON_TYPES_H

typedef enum Type { TYPE_F32, TYPE_F64, TYPE_I32, TYPE_I64, TYPE_COUNT } Type;

#endif
