/* Finds the members of a result that its walk leaves out, by going through its streams (set_streams.c). */
#include "types/set/algebra/set_probe_internal.h"

struct stream {
    const struct set_algebra *algebra;
    size_t number;
    set_visitor *visit;
    void *context;
};

/* The members of the result that neither the walk nor an earlier stream has brought. */
static uint32_t test_stream(struct set_walker *walker, const void *subject, struct set_probe *probe)
{
    const struct stream *stream = subject;
    const struct set_algebra *algebra = stream->algebra;
    uint32_t found = probe_all(probe);
    for (size_t i = 0; i < stream->number && found; i++)
        found &= ~probe_leaf(walker, algebra->streams[i], probe, found);
    found = probe_node(walker, algebra->whole, probe, found);
    return found & ~probe_node(walker, algebra->walker.root, probe, found);
}

static void visit_entry(void *context, const struct zset_entry *entry)
{
    const struct stream *stream = context;
    stream->visit(stream->context, entry->member);
}

void stream_visit_ranks(struct set_algebra *algebra, const uint64_t *ranks, size_t count, set_visitor *visit,
                        void *context)
{
    const struct set_leaf *leaf = algebra->whole->leaf;
    for (size_t i = 0; i < count; i++) {
        struct text_room room;
        struct slice member = zset_at(leaf->input, leaf->first_rank + ranks[i], &room).member;
        visit(context, member);
        walker_spend(&algebra->walker, SET_LOOKUP_WORK + work_of_bytes(member.size));
    }
}

uint64_t streams_visit(struct set_algebra *algebra, uint64_t limit, set_visitor *visit, void *context)
{
    if (!visit && algebra_is_one_stream(algebra))
        return MIN(limit, algebra->whole->size);
    uint64_t found = 0;
    for (size_t i = 0; i < algebra->stream_count && found < limit; i++) {
        const struct set_leaf *leaf = algebra->streams[i];
        struct stream stream = {algebra, i, visit, context};
        struct set_sieve sieve = {
            leaf->input,       ZSET_ASCENDING, leaf->first_rank,       leaf->count,
            test_stream,       &stream,        .limit = limit - found, .visit = visit ? visit_entry : NULL,
            .context = &stream};
        sieve_run(algebra, &sieve, UINT64_MAX);
        found += sieve.found;
    }
    return found;
}
