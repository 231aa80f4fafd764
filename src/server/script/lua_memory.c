#include "server/script/lua_memory_internal.h"

#include "base/memory.h"
#include "server/state/server_state.h"

/* Lua frees its small blocks in bursts, far more than malloc keeps at hand, so they wait here for their next
 * use. That would hide a late use from the sanitizer. */
#ifdef __SANITIZE_ADDRESS__
#define SPARE_LIMIT 0
#else
#define SPARE_LIMIT EXTRA_GARBAGE
#endif

enum {
    /* The classes are malloc's own sizes, so rounding up to one wastes nothing. */
    CLASS_STEP = 16,
    SMALLEST_BLOCK = 24,
    LARGEST_BLOCK = SMALLEST_BLOCK + (BLOCK_CLASSES - 1) * CLASS_STEP,

    USUAL_PAUSE = 200, /* Lua starts to collect at this percentage of what the last collection left */
};

static size_t class_of(size_t size)
{
    return (MAX(size, SMALLEST_BLOCK) - SMALLEST_BLOCK + CLASS_STEP - 1) / CLASS_STEP;
}

static size_t size_of_class(size_t kind)
{
    return SMALLEST_BLOCK + kind * CLASS_STEP;
}

/* Lua would start a collection whenever its memory has doubled, and with few scripts spend most of its time
 * on marking the libraries again. The pause is a factor, so this is called each time that memory grows past
 * the spare blocks. */
static void pace_collector(struct scripting *scripting)
{
    size_t held = scripting->memory + scripting->spare.size;
    size_t most = MIN(scripting->memory_limit, scripting->server->settings.script_max_memory);
    size_t extra = MIN(EXTRA_GARBAGE, (most - MIN(most, held)) / ROOM_PER_EXTRA_GARBAGE);
    if (scripting->lua)
        lua_gc(scripting->lua, LUA_GCSETPAUSE, USUAL_PAUSE + (int)(100 * extra / held));
}

/* `block` may be NULL. */
NOT_INLINED static void *ask_malloc(struct scripting *scripting, void *block, size_t size)
{
    pace_collector(scripting);
    return block ? memory_resize(block, size) : memory_allocate(size);
}

static inline void *take_block(struct scripting *scripting, size_t size)
{
    if (size > LARGEST_BLOCK)
        return ask_malloc(scripting, NULL, size);
    struct spare_blocks *spare = &scripting->spare;
    size_t kind = class_of(size);
    void **block = spare->first[kind];
    if (!block)
        return ask_malloc(scripting, NULL, size_of_class(kind));
    spare->first[kind] = *block;
    spare->size -= size_of_class(kind);
    return block;
}

NOT_INLINED static void free_spare_blocks(struct scripting *scripting)
{
    for (size_t kind = 0; kind < BLOCK_CLASSES; kind++)
        while (scripting->spare.first[kind])
            memory_free(take_block(scripting, size_of_class(kind)));
}

static inline void return_block(struct scripting *scripting, void **block, size_t size)
{
    if (size > LARGEST_BLOCK) {
        memory_free(block);
        return;
    }
    struct spare_blocks *spare = &scripting->spare;
    size_t kind = class_of(size);
    *block = spare->first[kind];
    spare->first[kind] = block;
    spare->size += size_of_class(kind);
    /* All go, or sizes that are no longer in use would keep the others out. */
    if (spare->size > SPARE_LIMIT)
        free_spare_blocks(scripting);
}

NOT_INLINED static void *resize_block(struct scripting *scripting, void *block, size_t old_size, size_t size)
{
    if (MIN(old_size, size) > LARGEST_BLOCK)
        return ask_malloc(scripting, block, size);
    void *resized = memcpy(take_block(scripting, size), block, MIN(old_size, size));
    return_block(scripting, block, old_size);
    return resized;
}

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct scripting *scripting = context;
    if (size > old_size &&
        (size > scripting->memory_limit || scripting->memory - old_size > scripting->memory_limit - size))
        return NULL;
    scripting->memory += size - old_size;
    if (!block)
        return size ? take_block(scripting, size) : NULL;
    if (size)
        return resize_block(scripting, block, old_size, size);
    return_block(scripting, block, old_size);
    return NULL;
}

void lua_memory_open(struct scripting *scripting)
{
    scripting->lua = lua_newstate(allocate, scripting);
}

void lua_memory_close(struct scripting *scripting)
{
    lua_close(scripting->lua);
    free_spare_blocks(scripting);
}
