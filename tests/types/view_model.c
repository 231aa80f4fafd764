#include "tests/types/view_model.h"

#include "base/number.h"
#include "types/elements.h"
#include "types/list/list.h"
#include "types/string/string.h"
#include "types/zset/zset.h"

enum {
    LONGEST_RUN = 150,
    LONGEST_WRITE = 5000,
    LIST_NUMBERS = 500,
    PAYLOADS = 1000,
};

static uint32_t *numbers_of(const struct model *model)
{
    return (void *)model->items.data;
}

static size_t number_count(const struct model *model)
{
    return model->items.size / sizeof(uint32_t);
}

static struct slice text_of(const struct model *model, uint32_t number, struct shaped_text *room)
{
    const int64_t sparse_step = 1000003;
    if (model->plan.shape < SHAPE_COUNT)
        return shaped_text((enum shape)model->plan.shape, number, room);
    return integer_format(number * (model->plan.shape == SHAPE_SPARSE_INTEGERS ? sparse_step : 2),
                          room->bytes);
}

static struct element element_of(const struct model *model, uint32_t number, struct shaped_text rooms[2])
{
    struct element element = {.bytes = text_of(model, number, &rooms[0])};
    uint32_t payload = numbers_of(model)[number];
    if (model->plan.type == VALUE_HASH)
        element.value = text_of(model, payload, &rooms[1]);
    if (model->plan.type == VALUE_ZSET)
        element.score = payload % model->plan.scores;
    return element;
}

struct model model_empty(struct model_plan plan)
{
    struct model model = {.plan = plan};
    size_t size = type_is_collection(plan.type) ? plan.size * sizeof(uint32_t) : 0;
    buffer_reserve(&model.items, 1);
    memset(buffer_extend(&model.items, size), 0, size);
    return model;
}

struct model model_copy(const struct model *model)
{
    struct model copy = {.plan = model->plan};
    buffer_reserve(&copy.items, 1);
    buffer_append(&copy.items, buffer_slice(&model->items));
    return copy;
}

void model_free(struct model *model)
{
    buffer_free(&model->items);
}

static void change_string(struct model *model, struct value *string, struct random *random)
{
    uint8_t bytes[LONGEST_WRITE];
    size_t size = 1 + random_below(random, MIN(model->plan.size / 4, LONGEST_WRITE));
    size_t offset = random_below(random, model->plan.size - size);
    random_fill(random, bytes, size);
    string_write(string, offset, slice_of(bytes, size), NULL);
    size_t growth = offset + size - MIN(offset + size, model->items.size);
    memset(buffer_extend(&model->items, growth), 0, growth);
    memcpy(model->items.data + offset, bytes, size);
}

static void cut_list(struct model *model, size_t index, size_t count)
{
    uint32_t *at = numbers_of(model) + index;
    memmove(at, at + count, (number_count(model) - index - count) * sizeof *at);
    model->items.size -= count * sizeof *at;
}

static void change_list(struct model *model, struct value *list, struct random *random, bool grows)
{
    struct shaped_text room;
    uint32_t number = (uint32_t)random_below(random, LIST_NUMBERS);
    size_t count = number_count(model);
    size_t places[] = {0, count, random_below(random, count + 1)};
    size_t index = places[random_below(random, COUNT_OF(places))];
    if (grows && count < model->plan.size) {
        list_insert(list, index, text_of(model, number, &room));
        buffer_extend(&model->items, sizeof number);
        uint32_t *at = numbers_of(model) + index;
        memmove(at + 1, at, (count - index) * sizeof *at);
        *at = number;
    } else if (random_below(random, 10)) {
        size_t wanted = random_below(random, 50) ? 1 : random_below(random, LONGEST_RUN);
        size_t removed = MIN(wanted, count);
        index = MIN(index, count - removed);
        list_remove_range(list, index, removed, NULL);
        cut_list(model, index, removed);
    } else {
        uint64_t searched;
        enum list_end end = random_below(random, 2) ? LIST_HEAD : LIST_TAIL;
        list_remove_equal(list, end, text_of(model, number, &room), UINT64_MAX, &searched, NULL);
        for (size_t i = count; i-- > 0;)
            if (numbers_of(model)[i] == number)
                cut_list(model, i, 1);
    }
}

/* Members are changed in runs, so that pages and leaves empty as well as fill. */
static void change_collection(struct model *model, struct value *value, struct random *random, bool grows)
{
    const struct value_class *class = value_class_of(value->type);
    uint32_t first = (uint32_t)random_below(random, model->plan.size);
    uint64_t count = random_below(random, 8) ? 1 : random_below(random, model->plan.size / 20 + 2);
    for (uint32_t number = first; number < MIN(first + count, model->plan.size); number++) {
        struct shaped_text rooms[2];
        bool was_there = numbers_of(model)[number];
        numbers_of(model)[number] = grows ? 1 + (uint32_t)random_below(random, PAYLOADS) : 0;
        struct element element = element_of(model, number, rooms);
        assert_int_equal(grows ? !class->add(value, &element, NULL) : class->remove(value, element.bytes),
                         was_there);
    }
}

void model_change(struct model *model, struct value *value, struct random *random, bool grows)
{
    grows ^= random_below(random, 8) == 0;
    if (value->type == VALUE_STRING)
        change_string(model, value, random);
    else if (value->type == VALUE_LIST)
        change_list(model, value, random, grows);
    else
        change_collection(model, value, random, grows);
}

struct reading {
    const struct model *model;
    const struct value *value;
    uint64_t position;
    bool right;
};

static bool elements_equal(const struct element *a, const struct element *b)
{
    return slice_equal(a->bytes, b->bytes) && slice_equal(a->value, b->value) && a->score == b->score;
}

static void read_piece(void *context, const struct element *element)
{
    struct reading *reading = context;
    reading->right &=
        memcmp(element->bytes.data, reading->model->items.data + reading->position, element->bytes.size) == 0;
    reading->position += element->bytes.size;
}

static void read_list_element(void *context, const struct element *element)
{
    struct reading *reading = context;
    struct shaped_text room;
    struct slice wanted = text_of(reading->model, numbers_of(reading->model)[reading->position], &room);
    reading->right &=
        slice_equal(element->bytes, wanted) &&
        slice_equal(list_get(reading->value, reading->position, &(struct text_room){0}), wanted);
    reading->position++;
}

static void read_member(void *context, const struct element *element)
{
    struct reading *reading = context;
    struct element found;
    struct text_room room;
    reading->right &=
        collection_find(reading->value, element->bytes, &found, &room) && elements_equal(&found, element);
    reading->position++;
}

static bool ranks_are_right(const struct value *zset)
{
    struct zset_iterator iterator;
    uint64_t left = zset_count(zset), rank;
    double score;
    zset_iterate(&iterator, zset, left - 1, ZSET_DESCENDING);
    for (struct zset_entry entry; zset_next(&iterator, &entry);) {
        zset_prefetch_scores(zset, &entry.score, 1);
        if (!zset_rank(zset, entry.member, &rank, &score) || rank != --left)
            return false;
    }
    return left == 0;
}

/* Returns how many the model has, or UINT64_MAX if the value differs. */
static uint64_t look_up_all(const struct model *model, const struct value *value)
{
    uint64_t count = 0;
    for (uint32_t number = 0; number < model->plan.size; number++) {
        struct shaped_text rooms[2];
        struct element wanted = element_of(model, number, rooms), found;
        struct text_room room;
        bool is_there = numbers_of(model)[number];
        value_prefetch(value, &wanted.bytes, 1);
        if (collection_find(value, wanted.bytes, &found, &room) != is_there ||
            (is_there && !elements_equal(&found, &wanted)))
            return UINT64_MAX;
        count += is_there;
    }
    return count;
}

const char *model_compare(const struct model *model, const struct value *value)
{
    const char *broken = value_class_of(value->type)->check(value);
    if (broken)
        return broken;
    bool is_string = value->type == VALUE_STRING, is_list = value->type == VALUE_LIST;
    uint64_t count = is_string ? model->items.size
                     : is_list ? number_count(model)
                               : look_up_all(model, value);
    if (count != value_count(value))
        return "the value has other contents than its model";
    struct reading reading = {model, value, 0, true};
    elements_visit(value, is_string ? read_piece : is_list ? read_list_element : read_member, &reading, NULL);
    if (!reading.right || reading.position != count)
        return "a pass over the value meets other contents than its model";
    if (count > 0 && value_footprint(value) == 0)
        return "the value takes no memory";
    return value->type != VALUE_ZSET || ranks_are_right(value) ? NULL : "a member has the wrong rank";
}
