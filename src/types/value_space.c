#include "types/value_space.h"

#include "heap/heap_load.h"
#include "structures/dictionary/collector.h"
#include "types/hash/name_lists.h"

void value_space_create(struct value_space *space, struct heap *heap)
{
    space->heap = heap;
    space->dictionary = dictionary_create(heap);
    space->name_lists = name_lists_create(heap);
    space->spare_arena = (struct arena){0};
}

void value_space_destroy(struct value_space *space)
{
    arena_free(&space->spare_arena);
    dictionary_destroy(space->dictionary);
    name_lists_destroy(space->name_lists);
    heap_destroy(space->heap);
    space->dictionary = NULL;
    space->name_lists = NULL;
    space->heap = NULL;
}

bool value_space_adopt(struct value_space *space)
{
    return dictionary_adopt(space->dictionary) && name_lists_adopt(space->name_lists);
}

bool value_space_finish_load(struct value_space *space)
{
    heap_load_finish(space->heap);
    name_lists_drop_unheld(space->name_lists);
    return collector_verify(space->dictionary);
}

const char *value_space_check(const struct value_space *space)
{
    const char *broken = dictionary_check(space->dictionary);
    return broken ? broken : name_lists_check(space->name_lists);
}

struct frozen_space value_space_freeze(const struct value_space *space)
{
    struct frozen_space frozen = {*space, dictionary_freeze(space->dictionary)};
    frozen.space.dictionary = (struct dictionary *)version_header(frozen.dictionary);
    frozen.space.spare_arena = (struct arena){0};
    return frozen;
}

void value_space_thaw(struct frozen_space *frozen, struct job *job)
{
    version_release(frozen->dictionary, job);
}
