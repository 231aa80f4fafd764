#include "tests/support/value_rig.h"

void value_rig_start(struct value_rig *rig, enum value_type type)
{
    *rig = (struct value_rig){.random = random_seeded(test_seed())};
    rig->space = (struct value_space){.limits = DEFAULT_ENCODING_LIMITS, .random = rig->random};
    value_space_create(&rig->space, heap_create((struct hash_key){{test_seed(), type}}));
    rig->value = value_empty(&rig->space, type);
}

void value_rig_finish(struct value_rig *rig)
{
    value_destroy(&rig->value, NULL);
    assert_int_equal(pages_in_use(&rig->space), 0);
    value_space_destroy(&rig->space);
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
    assert_int_equal(pages_in_use(&space), 0);
    value_space_destroy(&space);
}

size_t snapshot_size(struct chunk_store *store, struct heap *heap)
{
    struct heap *loaded = heap_round_trip(store, heap);
    heap_load_finish(loaded);
    heap_destroy(loaded);
    return store->last_snapshot_size;
}
