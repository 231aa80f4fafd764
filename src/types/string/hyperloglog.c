#include "types/string/hyperloglog.h"

#include "base/bytes.h"
#include "structures/kernels/byte_kernel.h"

#include <math.h>

/* docs/format/strings.md has the layout. */
enum {
    ENCODING_AT = 4,
    CACHE_AT = 8,
    STALE_AT = 15,
    STALE = 0x80,
    HEADER_SIZE = 16,
    DENSE = 0,
    SPARSE = 1,

    INDEX_BITS = 14,
    RANK_MASK = (1 << REGISTER_BITS) - 1,
    DENSE_SIZE = HEADER_SIZE + DENSE_REGISTERS_SIZE,
    DENSE_ROOM = DENSE_SIZE + DENSE_MARGIN,

    FEW_ZEROS_MAX = 64,
    RANK_RUN_MAX = 4,
    RUN_MAX_SIZE = 2,
    SPARSE_GROWTH_LIMIT = 3000, /* where Redis, by default, turns dense */
    LARGEST_SIZE = HEADER_SIZE + HYPERLOGLOG_REGISTERS * RUN_MAX_SIZE,
    RUNS_REJOINED = 5,    /* how far Redis looks for runs to join after a split */
    SEARCHED_A_UNIT = 32, /* bytes of runs, in one of job_spend's units */
};

_Static_assert((int)HYPERLOGLOG_REGISTERS == REGISTER_COUNT, "the kernels take all the registers");

#define MAGIC SLICE("HYLL")

/* MurmurHash64A, with Redis's seed. */
static const uint64_t seed = 0xadc83b19, multiplier = 0xc6a4a7935bd1e995;
static const unsigned mix_shift = 47;

static uint64_t murmur(struct slice bytes)
{
    uint64_t hash = seed ^ (bytes.size * multiplier);
    size_t i = 0;
    for (; i + sizeof hash <= bytes.size; i += sizeof hash) {
        uint64_t word = load_u64(bytes.data + i) * multiplier;
        hash = (hash ^ ((word ^ word >> mix_shift) * multiplier)) * multiplier;
    }
    if (i < bytes.size) {
        uint64_t tail = 0;
        memcpy(&tail, bytes.data + i, bytes.size - i);
        hash = (hash ^ tail) * multiplier;
    }
    hash = (hash ^ hash >> mix_shift) * multiplier;
    return hash ^ hash >> mix_shift;
}

struct hyperloglog_mark hyperloglog_mark_of(struct slice element)
{
    uint64_t hash = murmur(element);
    uint64_t rest = hash >> INDEX_BITS | (uint64_t)1 << (HYPERLOGLOG_MAX_RANK - 1);
    return (struct hyperloglog_mark){(uint16_t)(hash % HYPERLOGLOG_REGISTERS),
                                     (uint8_t)(__builtin_ctzll(rest) + 1)};
}

/* Each step of the hash of one word can be taken back. */
struct slice hyperloglog_element_for(struct hyperloglog_mark mark, uint8_t room[sizeof(uint64_t)])
{
    const uint64_t inverse = 0x5f7a0ea7e59b19bd; /* of the multiplier */
    uint64_t hash = mark.index | (uint64_t)1 << (mark.rank - 1) << INDEX_BITS;
    hash = (hash ^ hash >> mix_shift) * inverse;
    hash = (hash ^ hash >> mix_shift) * inverse;
    uint64_t word = (hash ^ seed ^ (sizeof word * multiplier)) * inverse;
    store_u64(room, (word ^ word >> mix_shift) * inverse);
    return slice_of(room, sizeof word);
}

/* Writes nothing for an empty run. Returns the end of what it wrote. */
static uint8_t *store_run(uint8_t *at, unsigned rank, size_t length)
{
    if (length == 0)
        return at;
    if (rank)
        *at++ = (uint8_t)(RUN_OF_RANK | (rank - 1) << 2 | (length - 1));
    else if (length > FEW_ZEROS_MAX)
        *at++ = (uint8_t)(RUN_OF_MANY_ZEROS | (length - 1) >> 8);
    if (!rank)
        *at++ = (uint8_t)(length - 1);
    return at;
}

static void store_header(uint8_t *bytes, uint8_t encoding)
{
    memset(bytes, 0, HEADER_SIZE);
    slice_copy(bytes, MAGIC);
    bytes[ENCODING_AT] = encoding;
    bytes[STALE_AT] = STALE;
}

static bool read_header(const struct value *string, uint8_t header[HEADER_SIZE])
{
    size_t size = string_size(string);
    struct slice start = string_piece(string, 0, HEADER_SIZE);
    if (start.size == HEADER_SIZE)
        memcpy(header, start.data, HEADER_SIZE);
    else
        string_read(string, 0, HEADER_SIZE, header, NULL);
    return size >= HEADER_SIZE && slice_equal(slice_of(header, MAGIC.size), MAGIC) &&
           (header[ENCODING_AT] == SPARSE || (header[ENCODING_AT] == DENSE && size == DENSE_SIZE));
}

static struct slice runs_of(struct slice sparse)
{
    return slice_of(sparse.data + HEADER_SIZE, sparse.size - HEADER_SIZE);
}

/* Checks the runs. If they are sound it fills `sums`, and raises `ranks` to them; either may be NULL. */
static enum hyperloglog_verdict walk_runs(struct slice runs, struct register_sums *sums, uint8_t *ranks)
{
    struct run_place end = byte_kernel_fastest()->pass_runs(runs.data, runs.size, REGISTER_COUNT, sums);
    if (end.offset != runs.size || end.index != REGISTER_COUNT)
        return HYPERLOGLOG_CORRUPT;
    for (size_t at = 0; ranks && at < runs.size;) {
        struct register_run run = register_run_load(runs.data + at);
        for (size_t i = 0; run.rank && i < run.length; i++)
            ranks[i] = MAX(ranks[i], run.rank);
        ranks += run.length;
        at += run.size;
    }
    return HYPERLOGLOG_SOUND;
}

NOT_INLINED static enum hyperloglog_verdict walk_paged_runs(const struct value *string,
                                                            struct register_sums *sums, uint8_t *ranks)
{
    uint8_t bytes[LARGEST_SIZE];
    size_t size = string_size(string);
    if (size > sizeof bytes)
        return HYPERLOGLOG_CORRUPT;
    string_read(string, 0, size, bytes, NULL);
    return walk_runs(runs_of(slice_of(bytes, size)), sums, ranks);
}

static enum hyperloglog_verdict walk_sparse(const struct value *string, struct register_sums *sums,
                                            uint8_t *ranks)
{
    return string->object ? walk_paged_runs(string, sums, ranks)
                          : walk_runs(runs_of(string->flat), sums, ranks);
}

/* Only a group that is cut by the end of a page is copied first. */
static void merge_dense(const struct value *string, uint8_t *ranks)
{
    uint8_t room[DENSE_MARGIN + GROUP_SIZE + DENSE_MARGIN];
    for (size_t at = HEADER_SIZE, groups; at < DENSE_SIZE; at += groups * GROUP_SIZE) {
        struct slice piece = string_piece(string, at - DENSE_MARGIN, DENSE_ROOM);
        if (piece.size < sizeof room) {
            string_read(string, at - DENSE_MARGIN, sizeof room, room, NULL);
            piece = slice_of(room, sizeof room);
        }
        groups = 1 + (piece.size - sizeof room) / GROUP_SIZE;
        byte_kernel_fastest()->merge_dense(piece.data + DENSE_MARGIN, groups, ranks);
        ranks += groups * GROUP_REGISTERS;
    }
}

static void pack_dense(const uint8_t *ranks, uint8_t bytes[DENSE_ROOM])
{
    store_header(bytes, DENSE);
    byte_kernel_fastest()->pack_dense(ranks, bytes + HEADER_SIZE);
}

/* Returns the size, or 0 if the registers need the dense form. */
static size_t pack_sparse(const uint8_t *ranks, uint8_t bytes[DENSE_ROOM])
{
    const struct byte_kernel *kernel = byte_kernel_fastest();
    store_header(bytes, SPARSE);
    uint8_t *at = bytes + HEADER_SIZE;
    for (size_t i = 0, length; i < REGISTER_COUNT; i += length) {
        length = ranks[i] ? 1 : kernel->span(ranks + i, REGISTER_COUNT - i, 0);
        while (length < MIN(REGISTER_COUNT - i, RANK_RUN_MAX) && ranks[i + length] == ranks[i])
            length++;
        at = store_run(at, ranks[i], length);
        if (ranks[i] > RUN_MAX_RANK || at - bytes > SPARSE_GROWTH_LIMIT)
            return 0;
    }
    return (size_t)(at - bytes);
}

enum hyperloglog_verdict hyperloglog_examine(const struct value *string)
{
    uint8_t header[HEADER_SIZE];
    if (!read_header(string, header))
        return HYPERLOGLOG_FOREIGN;
    return header[ENCODING_AT] == DENSE ? HYPERLOGLOG_SOUND : walk_sparse(string, NULL, NULL);
}

void hyperloglog_start(struct value *string)
{
    uint8_t bytes[HEADER_SIZE + RUN_MAX_SIZE];
    store_header(bytes, SPARSE);
    store_run(bytes + HEADER_SIZE, 0, HYPERLOGLOG_REGISTERS);
    string_write(string, 0, slice_of(bytes, sizeof bytes), NULL);
}

static bool raise_dense(struct value *string, struct hyperloglog_mark mark)
{
    size_t at = HEADER_SIZE + (size_t)mark.index * REGISTER_BITS / 8;
    unsigned shift = mark.index * REGISTER_BITS % 8U;
    size_t size = shift + REGISTER_BITS > 8 ? 2 : 1;
    uint8_t bytes[2] = {0};
    string_read(string, at, size, bytes, NULL);
    unsigned window = load_u16(bytes), old = window >> shift & RANK_MASK;
    if (old >= mark.rank)
        return false;
    store_u16(bytes, (uint16_t)(window ^ (old ^ mark.rank) << shift));
    string_write(string, at, slice_of(bytes, size), NULL);
    return true;
}

NOT_INLINED static void make_dense(struct value *string)
{
    uint8_t ranks[HYPERLOGLOG_REGISTERS] = {0}, bytes[DENSE_ROOM];
    walk_sparse(string, NULL, ranks);
    pack_dense(ranks, bytes);
    string_write(string, 0, slice_of(bytes, DENSE_SIZE), NULL);
}

static void rejoin_runs(struct value *string, size_t at)
{
    for (size_t step = 0; step < RUNS_REJOINED; step++) {
        struct register_run run = register_run_load(string->flat.data + at);
        if (at + run.size == string->flat.size)
            return;
        struct register_run next = register_run_load(string->flat.data + at + run.size);
        if (run.rank && run.rank == next.rank && run.length + next.length <= RANK_RUN_MAX)
            store_run(value_splice(string, at, 2, 1) + at, run.rank, run.length + next.length);
        else
            at += run.size;
    }
}

/* The start of the run that holds a register. */
static struct run_place find_run(const struct value *string, size_t index)
{
    struct slice runs = runs_of(string->flat);
    struct run_place place = byte_kernel_fastest()->pass_runs(runs.data, runs.size, index, NULL);
    return (struct run_place){HEADER_SIZE + place.offset, place.index};
}

static bool raise_sparse(struct value *string, struct hyperloglog_mark mark, struct job *job)
{
    struct run_place place = find_run(string, mark.index);
    size_t at = place.offset, first = place.index;
    struct register_run run = register_run_load(string->flat.data + at);
    job_spend(job, at / SEARCHED_A_UNIT);
    if (run.rank >= mark.rank)
        return false;

    uint8_t split[3 * RUN_MAX_SIZE];
    uint8_t *end = store_run(split, run.rank, mark.index - first);
    end = store_run(end, mark.rank, 1);
    end = store_run(end, run.rank, first + run.length - mark.index - 1);
    size_t size = (size_t)(end - split);
    if (mark.rank > RUN_MAX_RANK ||
        (size > run.size && string->flat.size + size - run.size > SPARSE_GROWTH_LIMIT)) {
        make_dense(string);
        return raise_dense(string, mark);
    }
    size_t previous = first ? find_run(string, first - 1).offset : at;
    memcpy(value_splice(string, at, run.size, size) + at, split, size);
    rejoin_runs(string, previous);
    return true;
}

bool hyperloglog_widen(const struct value *string, struct value *dense)
{
    uint8_t header[HEADER_SIZE];
    if (!string->object || !read_header(string, header) || header[ENCODING_AT] == DENSE)
        return false;
    struct hyperloglog_union all = {.any_dense = true};
    walk_sparse(string, NULL, all.ranks);
    *dense = value_empty(string->space, VALUE_STRING);
    hyperloglog_union_store(&all, dense);
    return true;
}

bool hyperloglog_raise(struct value *string, struct hyperloglog_mark mark, struct job *job)
{
    uint8_t header[HEADER_SIZE];
    read_header(string, header);
    bool rose = header[ENCODING_AT] == DENSE ? raise_dense(string, mark) : raise_sparse(string, mark, job);
    if (rose && !(header[STALE_AT] & STALE)) {
        header[STALE_AT] |= STALE;
        string_write(string, STALE_AT, slice_of(header + STALE_AT, 1), NULL);
    }
    return rose;
}

enum hyperloglog_verdict hyperloglog_union_add(struct hyperloglog_union *all, const struct value *string)
{
    uint8_t header[HEADER_SIZE];
    if (!read_header(string, header))
        return HYPERLOGLOG_FOREIGN;
    if (header[ENCODING_AT] == SPARSE)
        return walk_sparse(string, NULL, all->ranks);
    all->any_dense = true;
    merge_dense(string, all->ranks);
    return HYPERLOGLOG_SOUND;
}

void hyperloglog_union_store(const struct hyperloglog_union *all, struct value *string)
{
    uint8_t bytes[DENSE_ROOM];
    size_t size = all->any_dense ? 0 : pack_sparse(all->ranks, bytes);
    if (size == 0)
        pack_dense(all->ranks, bytes);
    string_write(string, 0, slice_of(bytes, size ? size : DENSE_SIZE), NULL);
}

/* The two series of Ertl's estimator, which correct for empty registers and for full ones. Each is
 * summed until a term no longer changes it. */
static double sigma(double share)
{
    if (share == 1)
        return INFINITY;
    double sum = share, before, weight = 1;
    do {
        share *= share;
        before = sum;
        sum += share * weight;
        weight += weight;
    } while (sum != before);
    return sum;
}

static double tau(double share)
{
    if (share == 0 || share == 1)
        return 0;
    double sum = 1 - share, before, weight = 1;
    do {
        share = sqrt(share);
        before = sum;
        weight /= 2;
        sum -= (1 - share) * (1 - share) * weight;
    } while (sum != before);
    return sum / 3;
}

/* `sum` is that of 2 ^ -rank over the registers that are not empty. */
static uint64_t estimate_from(double sum, size_t empty)
{
    const double registers = REGISTER_COUNT;
    sum += registers * sigma((double)empty / registers);
    double estimate = round(0.5 / M_LN2 * registers * registers / sum);
    return estimate < (double)INT64_MAX ? (uint64_t)estimate : INT64_MAX;
}

/* The weight fits a double exactly, so this is what Redis gets by adding rank after rank. */
static uint64_t estimate_from_sums(struct register_sums sums)
{
    return estimate_from((double)sums.weight / (double)((uint64_t)1 << RUN_MAX_RANK),
                         REGISTER_COUNT - sums.filled);
}

/* With higher ranks the sum may be rounded, and so must be taken in Redis's order. */
static uint64_t estimate_rank_by_rank(const uint8_t *ranks)
{
    uint32_t with_rank[RANK_MASK + 1] = {0};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        with_rank[ranks[i]]++;
    const double registers = REGISTER_COUNT;
    double sum = registers * tau((registers - with_rank[HYPERLOGLOG_MAX_RANK]) / registers);
    for (size_t rank = HYPERLOGLOG_MAX_RANK - 1; rank > 0; rank--)
        sum = (sum + with_rank[rank]) / 2;
    return estimate_from(sum, with_rank[0]);
}

uint64_t hyperloglog_union_count(const struct hyperloglog_union *all)
{
    struct register_sums sums;
    return byte_kernel_fastest()->sum_ranks(all->ranks, &sums) ? estimate_from_sums(sums)
                                                               : estimate_rank_by_rank(all->ranks);
}

NOT_INLINED static uint64_t count_dense(const struct value *string)
{
    struct hyperloglog_union all = {0};
    merge_dense(string, all.ranks);
    return hyperloglog_union_count(&all);
}

enum hyperloglog_verdict hyperloglog_count(const struct value *string, uint64_t *count)
{
    if (string_recall(string, STRING_ESTIMATE, count))
        return HYPERLOGLOG_SOUND;
    uint8_t header[HEADER_SIZE];
    struct register_sums sums = {0};
    if (!read_header(string, header))
        return HYPERLOGLOG_FOREIGN;
    if (!(header[STALE_AT] & STALE))
        *count = load_u64(header + CACHE_AT);
    else if (header[ENCODING_AT] == DENSE)
        *count = count_dense(string);
    else if (walk_sparse(string, &sums, NULL) == HYPERLOGLOG_SOUND)
        *count = estimate_from_sums(sums);
    else
        return HYPERLOGLOG_CORRUPT;
    string_remember(string, STRING_ESTIMATE, *count);
    return HYPERLOGLOG_SOUND;
}
