/* HyperLogLog: a string in Redis's own format, with its hash and estimator, so that a count carries
 * over between the two. Anyone can SET such a string, so its bytes are never trusted. */
#pragma once

#include "base/prefetch.h"
#include "types/string/string.h"

enum {
    HYPERLOGLOG_REGISTERS = 16384,
    HYPERLOGLOG_MAX_RANK = 51,
    /* A pass over all the registers, in job_spend's units. */
    HYPERLOGLOG_PASS_WORK = 500
};

enum hyperloglog_verdict {
    HYPERLOGLOG_SOUND,
    HYPERLOGLOG_FOREIGN, /* some other string */
    HYPERLOGLOG_CORRUPT, /* it has the header, but its runs do not cover the registers */
};

/* The register that an element falls in, and the least that it then holds. */
struct hyperloglog_mark {
    uint16_t index;
    uint8_t rank;
};

/* The union of some HyperLogLogs. All zeros is an empty one. */
struct hyperloglog_union {
    _Alignas(CACHE_LINE) uint8_t ranks[HYPERLOGLOG_REGISTERS];
    bool any_dense;
};

struct hyperloglog_mark hyperloglog_mark_of(struct slice element);
/* An element that has this mark, since the log keeps only marks and PFADD takes only elements. */
struct slice hyperloglog_element_for(struct hyperloglog_mark mark, uint8_t room[sizeof(uint64_t)]);

enum hyperloglog_verdict hyperloglog_examine(const struct value *string);

/* Makes an empty string an empty HyperLogLog. */
void hyperloglog_start(struct value *string);
/* A sparse one from a server with a higher limit may be too long to change in place. If this sound one
 * is, makes `dense` an owning twin that can be changed, and returns true. */
MUST_USE bool hyperloglog_widen(const struct value *string, struct value *dense);
/* For a sound one that needs no widening. Returns whether the register rose. */
bool hyperloglog_raise(struct value *string, struct hyperloglog_mark mark, struct job *job);

/* `count` is set only for a sound one. A dense one remembers it, in memory only. */
MUST_USE enum hyperloglog_verdict hyperloglog_count(const struct value *string, uint64_t *count);

MUST_USE enum hyperloglog_verdict hyperloglog_union_add(struct hyperloglog_union *all,
                                                        const struct value *string);
uint64_t hyperloglog_union_count(const struct hyperloglog_union *all);
/* Fills an empty string. */
void hyperloglog_union_store(const struct hyperloglog_union *all, struct value *string);
