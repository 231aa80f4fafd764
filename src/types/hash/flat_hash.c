#include "types/hash/flat_hash_internal.h"

#include "types/hash/cells_internal.h"
#include "types/hash/name_lists.h"

enum {
    NUMBER_SIZE = sizeof(uint16_t)
};

_Static_assert(sizeof(struct flat_room) >= 1 + 2 * RUN_CELL_LIMIT * (1 + CELL_TEXT_LIMIT),
               "any flat hash fits");

static bool is_shared(const struct value *hash)
{
    return hash->encoding == COMPACT_ENCODING;
}

static struct slice shared_names(const struct value *hash)
{
    return name_list_names(hash->space->name_lists, load_u16(hash->flat.data));
}

/* The run of names. */
struct names {
    const uint8_t *run;
    size_t count;
};

static inline struct names names_of(const struct value *hash)
{
    const uint8_t *count = is_shared(hash)   ? shared_names(hash).data
                           : hash->flat.size ? hash->flat.data
                                             : SLICE("\0").data;
    return (struct names){count + 1, *count};
}

/* Where the run of values begins in the flat bytes. */
static inline size_t values_start(const struct value *hash, struct names names)
{
    return is_shared(hash) ? NUMBER_SIZE : 1 + names.count + bodies_size(names.run, names.count);
}

static inline struct cell_cursor seek_value(const struct value *hash, struct names names, size_t index)
{
    return cell_seek(hash->flat.data + values_start(hash, names), names.count, index);
}

static inline size_t find_field(struct names names, struct slice field)
{
    struct text_room room;
    return field.size <= CELL_TEXT_LIMIT ? cell_find(names.run, names.count, cell_of_name(field, &room))
                                         : names.count;
}

size_t flat_hash_count(const struct value *hash)
{
    return names_of(hash).count;
}

bool flat_hash_get(const struct value *hash, struct slice field, struct slice *value, struct text_room *room)
{
    struct names names = names_of(hash);
    size_t index = find_field(names, field);
    if (index < names.count && value) {
        struct cell_cursor cursor = seek_value(hash, names, index);
        *value = cell_text(cell_take(&cursor), room);
    }
    return index < names.count;
}

/* Gives the hash names of its own, so that they can change. */
static void take_names(struct value *hash)
{
    if (!is_shared(hash))
        return;
    struct slice names = shared_names(hash);
    slice_copy(value_splice(hash, 0, NUMBER_SIZE, names.size), names);
    hash->encoding = HASH_FLAT;
}

/* Moves the bytes from `start` up to `end` by that many. */
static inline void shift(uint8_t *bytes, size_t start, size_t end, size_t by)
{
    memmove(bytes + start + by, bytes + start, end - start);
}

static void append(struct value *hash, struct cell name, struct cell value)
{
    take_names(hash);
    struct names names = names_of(hash);
    size_t name_bodies = 1 + names.count, value_tags = values_start(hash, names);
    size_t value_bodies = value_tags + names.count, end = MAX(hash->flat.size, 1);
    size_t name_size = 1 + name.body.size;
    uint8_t *bytes =
        value_splice(hash, hash->flat.size, 0, end - hash->flat.size + name_size + 1 + value.body.size);
    shift(bytes, value_bodies, end, name_size + 1);
    shift(bytes, value_tags, value_bodies, name_size);
    shift(bytes, name_bodies, value_tags, 1);
    bytes[0] = (uint8_t)(names.count + 1);
    bytes[name_bodies] = name.tag;
    short_copy(bytes + value_tags + 1, name.body);
    bytes[value_bodies + name_size] = value.tag;
    short_copy(bytes + end + name_size + 1, value.body);
}

static void replace(struct value *hash, struct cell_cursor old, struct cell value)
{
    size_t tag = (size_t)(old.tag - hash->flat.data), body = (size_t)(old.body - hash->flat.data);
    uint8_t *bytes = value_splice(hash, body, cell_body_sizes[*old.tag], value.body.size);
    bytes[tag] = value.tag;
    short_copy(bytes + body, value.body);
}

enum flat_outcome flat_hash_set(struct value *hash, struct slice field, struct slice value)
{
    if (field.size > CELL_TEXT_LIMIT || value.size > CELL_TEXT_LIMIT)
        return FLAT_TEXT_TOO_LONG;
    struct text_room rooms[2];
    struct names names = names_of(hash);
    struct cell name = cell_of_name(field, &rooms[0]);
    size_t index = cell_find(names.run, names.count, name);
    if (index == RUN_CELL_LIMIT)
        return FLAT_FULL;
    if (index == names.count) {
        append(hash, name, cell_of_value(value, &rooms[1]));
        return FLAT_ADDED;
    }
    replace(hash, seek_value(hash, names, index), cell_of_value(value, &rooms[1]));
    return FLAT_REPLACED;
}

/* The reverse of shift. */
static inline void shift_back(uint8_t *bytes, size_t start, size_t end, size_t by)
{
    memmove(bytes + start - by, bytes + start, end - start);
}

bool flat_hash_remove(struct value *hash, struct slice field)
{
    size_t index = find_field(names_of(hash), field);
    if (index == flat_hash_count(hash))
        return false;
    take_names(hash);
    uint8_t *bytes = value_splice(hash, 0, 0, 0);
    struct names names = names_of(hash);
    struct cell_cursor name = cell_seek(names.run, names.count, index),
                       value = seek_value(hash, names, index);
    size_t name_body = (size_t)(name.body - bytes), name_size = cell_body_sizes[*name.tag];
    size_t value_body = (size_t)(value.body - bytes), value_size = cell_body_sizes[*value.tag];
    size_t value_tag = (size_t)(value.tag - bytes), end = hash->flat.size;
    size_t removed = names.count == 1 ? end : 2 + name_size + value_size;
    bytes[0]--;
    shift_back(bytes, 1 + index + 1, name_body, 1);
    shift_back(bytes, name_body + name_size, value_tag, 1 + name_size);
    shift_back(bytes, value_tag + 1, value_body, 2 + name_size);
    shift_back(bytes, value_body + value_size, end, 2 + name_size + value_size);
    value_splice(hash, end - removed, removed, 0);
    return true;
}

void flat_hash_iterate(const struct value *hash, size_t index, struct flat_iterator *iterator)
{
    struct names names = names_of(hash);
    *iterator = (struct flat_iterator){.left = names.count - index};
    if (iterator->left == 0)
        return;
    iterator->name = cell_seek(names.run, names.count, index);
    iterator->value = seek_value(hash, names, index);
}

bool flat_hash_next(struct flat_iterator *iterator, struct hashtable_entry *entry, struct text_room *room)
{
    if (iterator->left == 0)
        return false;
    iterator->left--;
    struct cell name = cell_take(&iterator->name), value = cell_take(&iterator->value);
    entry->key = cell_text(name, &entry->room);
    entry->value = cell_text(value, room);
    return true;
}

void flat_hash_read(struct flat_iterator *iterator, unsigned parts, struct text_batch *batch)
{
    struct flat_iterator at = *iterator;
    size_t count = batch->count;
    for (; at.left > 0 && count + 2 <= TEXT_BATCH; at.left--) {
        struct cell name = cell_take(&at.name), value = cell_take(&at.value);
        if (parts & HASH_FIELDS) {
            batch->texts[count] = cell_text(name, &batch->rooms[count]);
            count++;
        }
        if (parts & HASH_VALUES) {
            batch->texts[count] = cell_text(value, &batch->rooms[count]);
            count++;
        }
    }
    *iterator = at;
    batch->count = count;
}

static struct slice bytes_from(struct slice bytes, size_t start)
{
    return slice_of(bytes.data + start, bytes.size - start);
}

static bool is_run(struct slice bytes, size_t count)
{
    return bytes.size > 0 && run_size_within(bytes, count) == bytes.size;
}

bool flat_hash_valid(struct slice flat)
{
    if (flat.size == 0 || flat.data[0] > RUN_CELL_LIMIT)
        return false;
    size_t names_size = run_size_within(bytes_from(flat, 1), flat.data[0]);
    return names_size > 0 && is_run(bytes_from(flat, 1 + names_size), flat.data[0]);
}

static bool shared_valid(const struct value *hash)
{
    return hash->flat.size > NUMBER_SIZE &&
           name_list_exists(hash->space->name_lists, load_u16(hash->flat.data)) &&
           is_run(bytes_from(hash->flat, NUMBER_SIZE), flat_hash_count(hash));
}

const char *flat_hash_check(const struct value *hash)
{
    if (is_shared(hash)
            ? !shared_valid(hash)
            : hash->encoding != HASH_FLAT || (hash->flat.size > 0 && !flat_hash_valid(hash->flat)))
        return "a flat hash is malformed";
    struct names names = names_of(hash);
    struct cell_cursor cursor = cell_seek(names.run, names.count, 0);
    for (size_t i = 0; i < names.count; i++) {
        struct text_room room;
        if (find_field(names, cell_text(cell_take(&cursor), &room)) != i)
            return "a field is there twice, or cannot be found";
    }
    return NULL;
}

/* The count and the names of a hash that has its own. */
static struct slice own_names(const struct value *hash)
{
    return slice_of(hash->flat.data, values_start(hash, names_of(hash)));
}

static bool compact(const struct value *hash, uint32_t key_hash, struct compact_form *form)
{
    if (hash->encoding != HASH_FLAT)
        return false;
    struct slice names = own_names(hash);
    uint16_t number = name_list_offer(hash->space->name_lists, names, key_hash);
    store_u16(form->head_room, number);
    form->head = slice_of(form->head_room, NUMBER_SIZE);
    form->tail = bytes_from(hash->flat, names.size);
    return number != NO_NAME_LIST;
}

static struct slice expand(const struct value *hash, struct flat_room *room)
{
    uint8_t *end =
        slice_copy(slice_copy(room->bytes, shared_names(hash)), bytes_from(hash->flat, NUMBER_SIZE));
    return slice_of(room->bytes, (size_t)(end - room->bytes));
}

/* A view of a hash has names of its own, and is measured as the hash is. */
static size_t stored_size(const struct value *hash)
{
    if (hash->encoding == HASH_SECTIONED)
        return hash->flat.size;
    const struct name_lists *lists = hash->space->name_lists;
    uint16_t number = is_shared(hash) ? load_u16(hash->flat.data) : name_list_find(lists, own_names(hash));
    if (number == NO_NAME_LIST)
        return hash->flat.size;
    return NUMBER_SIZE + hash->flat.size - values_start(hash, names_of(hash)) +
           name_list_share(lists, number);
}

static void hold(struct value_space *space, const uint8_t *head)
{
    name_list_hold(space->name_lists, load_u16(head));
}

static void release(struct value_space *space, const uint8_t *head)
{
    name_list_release(space->name_lists, load_u16(head));
}

const struct compact_class shared_hash_class = {
    .is_readable = true,
    .compact = compact,
    .expand = expand,
    .valid = shared_valid,
    .stored_size = stored_size,
    .hold = hold,
    .release = release,
};

bool hash_lacks_names(const struct value *hash)
{
    return is_shared(hash) && hash->flat.size > NUMBER_SIZE &&
           !name_list_exists(hash->space->name_lists, load_u16(hash->flat.data));
}

void hash_visit_nameless(const struct value *hash, element_visitor *visit, void *context)
{
    struct slice run = bytes_from(hash->flat, NUMBER_SIZE);
    /* Every further cell makes a run longer, so at most one count fits. */
    size_t count = RUN_CELL_LIMIT;
    while (count > 0 && !is_run(run, count))
        count--;
    struct cell_cursor cursor = cell_seek(run.data, count, 0);
    for (struct text_room room; count > 0; count--)
        visit(context, &(struct element){.value = cell_text(cell_take(&cursor), &room)});
}
