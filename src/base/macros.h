/* The few macros that C lacks. MIN and MAX come from the C library and evaluate their arguments twice. */
#pragma once

#include <stddef.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MUST_USE __attribute__((warn_unused_result))
/* For the rare branch of a hot function, which then saves no registers for it. */
#define NOT_INLINED __attribute__((noinline))
/* For the body of a hot loop that the compiler would find too long. */
#define ALWAYS_INLINED __attribute__((always_inline))
/* For a hot function with many short steps in other files: all but the NOT_INLINED ones become part of it. */
#define FLATTENED __attribute__((flatten))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
