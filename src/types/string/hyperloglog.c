#include "types/string/hyperloglog.h"

#include "base/bytes.h"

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
    RANK_BITS = 6,
    RANK_MASK = (1 << RANK_BITS) - 1,
    DENSE_SIZE = HEADER_SIZE + HYPERLOGLOG_REGISTERS * RANK_BITS / 8,

    RUN_OF_RANK = 0x80,
    RUN_OF_MANY_ZEROS = 0x40,
    FEW_ZEROS_MAX = 64,
    RANK_RUN_MAX = 4,
    SPARSE_RANK_MAX = 32,
    RUN_MAX_SIZE = 2,
    SPARSE_GROWTH_LIMIT = 3000, /* where Redis, by default, turns dense */
    LARGEST_SIZE = HEADER_SIZE + HYPERLOGLOG_REGISTERS * RUN_MAX_SIZE,
    RUNS_REJOINED = 5, /* how far Redis looks for runs to join after a split */
};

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

/* Neighbouring registers that hold one rank, and the bytes that say so. */
struct run {
    size_t length;
    size_t size;
    uint8_t rank;
};

static struct run load_run(const uint8_t *at)
{
    if (*at & RUN_OF_RANK)
        return (struct run){(*at & 3U) + 1, 1, (uint8_t)((*at >> 2 & 31) + 1)};
    if (*at & RUN_OF_MANY_ZEROS)
        return (struct run){((at[0] & 63U) << 8 | at[1]) + 1, 2, 0};
    return (struct run){*at + 1U, 1, 0};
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
    string_read(string, 0, HEADER_SIZE, header, NULL);
    return size >= HEADER_SIZE && slice_equal(slice_of(header, MAGIC.size), MAGIC) &&
           (header[ENCODING_AT] == SPARSE || (header[ENCODING_AT] == DENSE && size == DENSE_SIZE));
}

/* Checks the runs and, unless `ranks` is NULL, raises those to them. */
static enum hyperloglog_verdict walk_sparse(const struct value *string, uint8_t *ranks)
{
    size_t size = string_size(string), index = 0, at = HEADER_SIZE;
    if (size > LARGEST_SIZE)
        return HYPERLOGLOG_CORRUPT;
    uint8_t bytes[LARGEST_SIZE + 1]; /* a run that is cut short reads one more */
    string_read(string, 0, size + 1, bytes, NULL);
    while (at < size) {
        struct run run = load_run(bytes + at);
        if (index + run.length > HYPERLOGLOG_REGISTERS)
            return HYPERLOGLOG_CORRUPT;
        if (ranks && run.rank)
            for (size_t i = index; i < index + run.length; i++)
                ranks[i] = MAX(ranks[i], run.rank);
        index += run.length;
        at += run.size;
    }
    return at == size && index == HYPERLOGLOG_REGISTERS ? HYPERLOGLOG_SOUND : HYPERLOGLOG_CORRUPT;
}

/* Four registers fill three bytes. */
static void merge_dense(const struct value *string, uint8_t *ranks)
{
    uint8_t bytes[DENSE_SIZE + 1];
    string_read(string, 0, sizeof bytes, bytes, NULL);
    const uint8_t *at = bytes + HEADER_SIZE;
    uint8_t unpacked[HYPERLOGLOG_REGISTERS];
    for (size_t i = 0; i < HYPERLOGLOG_REGISTERS; i += 4, at += 3) {
        uint32_t four = load_u32(at);
        store_u32(unpacked + i,
                  (four & 0x3f) | (four << 2 & 0x3f00) | (four << 4 & 0x3f0000) | (four << 6 & 0x3f000000));
    }
    for (size_t i = 0; i < HYPERLOGLOG_REGISTERS; i++)
        ranks[i] = MAX(ranks[i], unpacked[i]);
}

static void pack_dense(const uint8_t *ranks, uint8_t bytes[DENSE_SIZE])
{
    store_header(bytes, DENSE);
    uint8_t *at = bytes + HEADER_SIZE;
    for (size_t i = 0; i < HYPERLOGLOG_REGISTERS; i += 4, at += 3) {
        uint32_t four = 0;
        for (size_t j = 0; j < 4; j++)
            four |= (uint32_t)ranks[i + j] << RANK_BITS * j;
        memcpy(at, &four, 3);
    }
}

/* Returns the size, or 0 if the registers need the dense form. */
static size_t pack_sparse(const uint8_t *ranks, uint8_t bytes[DENSE_SIZE])
{
    store_header(bytes, SPARSE);
    uint8_t *at = bytes + HEADER_SIZE;
    for (size_t i = 0, length; i < HYPERLOGLOG_REGISTERS; i += length) {
        size_t longest = MIN(HYPERLOGLOG_REGISTERS - i, ranks[i] ? RANK_RUN_MAX : HYPERLOGLOG_REGISTERS);
        for (length = 1; length < longest && ranks[i + length] == ranks[i];)
            length++;
        at = store_run(at, ranks[i], length);
        if (ranks[i] > SPARSE_RANK_MAX || at - bytes > SPARSE_GROWTH_LIMIT)
            return 0;
    }
    return (size_t)(at - bytes);
}

enum hyperloglog_verdict hyperloglog_examine(const struct value *string)
{
    uint8_t header[HEADER_SIZE];
    if (!read_header(string, header))
        return HYPERLOGLOG_FOREIGN;
    return header[ENCODING_AT] == DENSE ? HYPERLOGLOG_SOUND : walk_sparse(string, NULL);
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
    size_t at = HEADER_SIZE + (size_t)mark.index * RANK_BITS / 8;
    unsigned shift = mark.index * RANK_BITS % 8U;
    size_t size = shift + RANK_BITS > 8 ? 2 : 1;
    uint8_t bytes[2] = {0};
    string_read(string, at, size, bytes, NULL);
    unsigned window = load_u16(bytes), old = window >> shift & RANK_MASK;
    if (old >= mark.rank)
        return false;
    store_u16(bytes, (uint16_t)(window ^ (old ^ mark.rank) << shift));
    string_write(string, at, slice_of(bytes, size), NULL);
    return true;
}

static void make_dense(struct value *string)
{
    uint8_t ranks[HYPERLOGLOG_REGISTERS] = {0}, bytes[DENSE_SIZE];
    walk_sparse(string, ranks);
    pack_dense(ranks, bytes);
    string_write(string, 0, slice_of(bytes, sizeof bytes), NULL);
}

static void rejoin_runs(struct value *string, size_t at)
{
    for (size_t step = 0; step < RUNS_REJOINED; step++) {
        struct run run = load_run(string->flat.data + at);
        if (at + run.size == string->flat.size)
            return;
        struct run next = load_run(string->flat.data + at + run.size);
        if (run.rank && run.rank == next.rank && run.length + next.length <= RANK_RUN_MAX)
            store_run(value_splice(string, at, 2, 1) + at, run.rank, run.length + next.length);
        else
            at += run.size;
    }
}

static bool raise_sparse(struct value *string, struct hyperloglog_mark mark, struct job *job)
{
    size_t at = HEADER_SIZE, previous = at, first = 0;
    struct run run = load_run(string->flat.data + at);
    while (first + run.length <= mark.index) {
        first += run.length;
        previous = at;
        at += run.size;
        run = load_run(string->flat.data + at);
    }
    job_spend(job, at / 4);
    if (run.rank >= mark.rank)
        return false;

    uint8_t split[3 * RUN_MAX_SIZE];
    uint8_t *end = store_run(split, run.rank, mark.index - first);
    end = store_run(end, mark.rank, 1);
    end = store_run(end, run.rank, first + run.length - mark.index - 1);
    size_t size = (size_t)(end - split);
    if (mark.rank > SPARSE_RANK_MAX ||
        (size > run.size && string->flat.size + size - run.size > SPARSE_GROWTH_LIMIT)) {
        make_dense(string);
        return raise_dense(string, mark);
    }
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
    walk_sparse(string, all.ranks);
    *dense = value_empty(string->space, VALUE_STRING);
    hyperloglog_union_store(&all, dense);
    return true;
}

bool hyperloglog_raise(struct value *string, struct hyperloglog_mark mark, struct job *job)
{
    uint8_t header[HEADER_SIZE];
    string_read(string, 0, HEADER_SIZE, header, job);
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
        return walk_sparse(string, all->ranks);
    all->any_dense = true;
    merge_dense(string, all->ranks);
    return HYPERLOGLOG_SOUND;
}

void hyperloglog_union_store(const struct hyperloglog_union *all, struct value *string)
{
    uint8_t bytes[DENSE_SIZE];
    size_t size = all->any_dense ? 0 : pack_sparse(all->ranks, bytes);
    if (size == 0)
        pack_dense(all->ranks, bytes);
    string_write(string, 0, slice_of(bytes, size ? size : sizeof bytes), NULL);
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

uint64_t hyperloglog_union_count(const struct hyperloglog_union *all)
{
    /* Neighbours often hold one rank; separate tallies keep their increments from waiting in line. */
    uint32_t tallies[4][RANK_MASK + 1] = {0};
    for (size_t i = 0; i < HYPERLOGLOG_REGISTERS; i++)
        tallies[i % 4][all->ranks[i]]++;
    double with_rank[RANK_MASK + 1];
    for (size_t rank = 0; rank <= RANK_MASK; rank++)
        with_rank[rank] = tallies[0][rank] + tallies[1][rank] + tallies[2][rank] + tallies[3][rank];

    const double registers = HYPERLOGLOG_REGISTERS;
    double sum = registers * tau((registers - with_rank[HYPERLOGLOG_MAX_RANK]) / registers);
    for (size_t rank = HYPERLOGLOG_MAX_RANK - 1; rank > 0; rank--)
        sum = (sum + with_rank[rank]) / 2;
    sum += registers * sigma(with_rank[0] / registers);
    double estimate = round(0.5 / M_LN2 * registers * registers / sum);
    return estimate < (double)INT64_MAX ? (uint64_t)estimate : INT64_MAX;
}

enum hyperloglog_verdict hyperloglog_count(const struct value *string, uint64_t *count)
{
    uint8_t header[HEADER_SIZE];
    if (read_header(string, header) && !(header[STALE_AT] & STALE)) {
        *count = load_u64(header + CACHE_AT);
        return HYPERLOGLOG_SOUND;
    }
    struct hyperloglog_union all = {0};
    enum hyperloglog_verdict verdict = hyperloglog_union_add(&all, string);
    if (verdict == HYPERLOGLOG_SOUND)
        *count = hyperloglog_union_count(&all);
    return verdict;
}
