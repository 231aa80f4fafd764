#include "types/value_space.h"

#include "heap/heap_load.h"
#include "structures/dictionary/collector.h"

void value_space_create(struct value_space *space, struct heap *heap)
{
    space->heap = heap;
    space->dictionary = dictionary_create(heap);
}

void value_space_destroy(struct value_space *space)
{
    dictionary_destroy(space->dictionary);
    heap_destroy(space->heap);
    space->dictionary = NULL;
    space->heap = NULL;
}

bool value_space_adopt(struct value_space *space)
{
    return dictionary_adopt(space->dictionary);
}

bool value_space_finish_load(struct value_space *space)
{
    heap_load_finish(space->heap);
    return collector_verify(space->dictionary);
}

const char *value_space_check(const struct value_space *space)
{
    return dictionary_check(space->dictionary);
}

struct frozen_space value_space_freeze(const struct value_space *space)
{
    struct frozen_space frozen = {*space, dictionary_freeze(space->dictionary)};
    frozen.space.dictionary = (struct dictionary *)version_header(frozen.dictionary);
    return frozen;
}

void value_space_thaw(struct frozen_space *frozen, struct job *job)
{
    version_release(frozen->dictionary, job);
}
