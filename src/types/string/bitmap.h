/* A string seen as bits. Bit 0 is the top bit of the first byte, and bits past the end are zero. */
#pragma once

#include "types/string/string.h"

#define BITMAP_MAX_BITS ((uint64_t)STRING_MAX_SIZE * 8)

/* The ones among the bits from `first` to `last`, both included. */
uint64_t bitmap_count(const struct value *string, uint64_t first, uint64_t last, struct job *job);
/* The position of the first of those bits that equals `bit`, or -1. */
int64_t bitmap_find(const struct value *string, bool bit, uint64_t first, uint64_t last, struct job *job);

/* Stored on disk. */
enum bitmap_operator {
    BITMAP_AND = 0,
    BITMAP_OR = 1,
    BITMAP_XOR = 2,
    BITMAP_NOT = 3,   /* of one source */
    BITMAP_DIFF = 4,  /* in the first source and in no other */
    BITMAP_DIFF1 = 5, /* in some other source and not in the first */
    BITMAP_ANDOR = 6, /* in the first source and in some other */
    BITMAP_ONE = 7,   /* in exactly one source */
    BITMAP_OPERATOR_LIMIT,
};

/* As BITOP spells it. */
const char *bitmap_operator_name(enum bitmap_operator how);

/* The size of the result of one or more sources: that of the longest. */
size_t bitmap_combined_size(const struct value *sources, size_t count);
/* `result` is an empty string, or a paged one that is no longer than it will be. It may be a source too. */
void bitmap_combine(enum bitmap_operator how, const struct value *sources, size_t count, struct value *result,
                    struct job *job);

/* One step of BITFIELD: an integer of up to 64 bits (63 if unsigned) at any bit offset. */
struct bit_field {
    enum {
        BIT_FIELD_GET,
        BIT_FIELD_SET,
        BIT_FIELD_INCREMENT
    } action;
    enum bit_overflow {
        BIT_OVERFLOW_WRAP,
        BIT_OVERFLOW_SATURATE,
        BIT_OVERFLOW_FAIL
    } overflow;
    uint64_t offset;
    unsigned width;
    bool is_signed;
    int64_t operand;

    /* The outcome: the old number, or for an increment the new one. */
    int64_t result;
    bool failed;
};

/* The bytes that a field lies in. */
struct bit_patch {
    size_t offset;
    size_t size;
    uint8_t bytes[sizeof(uint64_t) + 1];
};

/* Works out the field's outcome without changing the string. Returns whether `patch` must be written
 * to it: a step that may write makes the string reach its field even if it fails. */
bool bitmap_run_field(const struct value *string, struct bit_field *field, struct bit_patch *patch);
