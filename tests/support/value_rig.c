#include "tests/support/value_rig.h"

void value_rig_start(struct value_rig *rig, enum value_type type)
{
    *rig = (struct value_rig){.random = random_seeded(test_seed())};
    rig->space = (struct value_space){heap_create((struct hash_key){{test_seed(), type}}),
                                      DEFAULT_ENCODING_LIMITS, rig->random};
    rig->value = value_empty(&rig->space, type);
}

void value_rig_finish(struct value_rig *rig)
{
    value_destroy(&rig->value, NULL);
    assert_int_equal(heap_page_count(rig->space.heap), 0);
    heap_destroy(rig->space.heap);
    chunk_store_free(&rig->store);
}

void value_rig_compare(struct value_rig *rig, void (*compare)(const struct value *value, const void *model),
                       const void *model)
{
    const struct value_class *class = value_class_of(rig->value.type);
    assert_sound(class->check(&rig->value));
    compare(&rig->value, model);
    /* An empty value is never stored. */
    if (value_count(&rig->value) == 0)
        return;
    struct value_space space;
    struct value twins[] = {value_round_trip(&rig->store, &rig->value, &space),
                            value_empty(NULL, VALUE_NONE)};
    twins[1] = value_copy(&twins[0], NULL);
    for (size_t i = 0; i < COUNT_OF(twins); i++) {
        assert_sound(class->check(&twins[i]));
        compare(&twins[i], model);
        value_destroy(&twins[i], NULL);
    }
    assert_int_equal(heap_page_count(space.heap), 0);
    heap_destroy(space.heap);
}

size_t snapshot_size(struct chunk_store *store, struct heap *heap)
{
    struct heap *loaded = heap_round_trip(store, heap);
    heap_load_finish(loaded);
    heap_destroy(loaded);
    return store->last_snapshot_size;
}
