#include "rdb/decode_internal.h"

#include "base/score.h"
#include "rdb/format_internal.h"
#include "rdb/packed_internal.h"
#include "types/element_list.h"
#include "types/elements.h"
#include "types/string/string.h"

#include <math.h>

/* How the elements are wrapped. */
enum framing {
    FRAME_SINGLE,       /* one string, which is the value or packs its elements */
    FRAME_COUNTED,      /* a count, then that many elements, or strings that pack some */
    FRAME_TAGGED_NODES, /* a count, then that many strings that each say whether they are packed */
};

/* How a hash's fields give their deadlines. */
enum timing {
    UNTIMED,
    TIMED,           /* in Unix milliseconds, 0 for none */
    TIMED_AND_LEAST, /* after the earliest of them; unless packed, each counts from that, plus one */
    TIMED_BY_VALKEY, /* after the value, in 8 bytes, -1 for none */
};

struct layout {
    enum value_type type;
    enum framing frame;
    enum rdb_packing packing;
    enum timing timing;
    bool text_scores;
};

static const struct layout layouts[] = {
    [RDB_TYPE_STRING] = {VALUE_STRING, .frame = FRAME_SINGLE},
    [RDB_TYPE_LIST] = {VALUE_LIST, .frame = FRAME_COUNTED},
    [RDB_TYPE_LIST_ZIPLIST] = {VALUE_LIST, .packing = RDB_ZIPLIST},
    [RDB_TYPE_LIST_OF_ZIPLISTS] = {VALUE_LIST, FRAME_COUNTED, .packing = RDB_ZIPLIST},
    [RDB_TYPE_LIST_OF_LISTPACKS] = {VALUE_LIST, FRAME_TAGGED_NODES, .packing = RDB_LISTPACK},
    [RDB_TYPE_SET] = {VALUE_SET, .frame = FRAME_COUNTED},
    [RDB_TYPE_SET_INTSET] = {VALUE_SET, .packing = RDB_INTSET},
    [RDB_TYPE_SET_LISTPACK] = {VALUE_SET, .packing = RDB_LISTPACK},
    [RDB_TYPE_ZSET] = {VALUE_ZSET, .frame = FRAME_COUNTED},
    [RDB_TYPE_ZSET_TEXT] = {VALUE_ZSET, FRAME_COUNTED, .text_scores = true},
    [RDB_TYPE_ZSET_ZIPLIST] = {VALUE_ZSET, .packing = RDB_ZIPLIST},
    [RDB_TYPE_ZSET_LISTPACK] = {VALUE_ZSET, .packing = RDB_LISTPACK},
    [RDB_TYPE_HASH] = {VALUE_HASH, .frame = FRAME_COUNTED},
    [RDB_TYPE_HASH_ZIPMAP] = {VALUE_HASH, .packing = RDB_ZIPMAP},
    [RDB_TYPE_HASH_ZIPLIST] = {VALUE_HASH, .packing = RDB_ZIPLIST},
    [RDB_TYPE_HASH_LISTPACK] = {VALUE_HASH, .packing = RDB_LISTPACK},
    [RDB_TYPE_TIMED_HASH_PREVIEW] = {VALUE_HASH, FRAME_COUNTED, .timing = TIMED},
    [RDB_TYPE_TIMED_LISTPACK_PREVIEW] = {VALUE_HASH, .packing = RDB_LISTPACK, .timing = TIMED},
    [RDB_TYPE_TIMED_HASH] = {VALUE_HASH, FRAME_COUNTED, .timing = TIMED_AND_LEAST},
    [RDB_TYPE_TIMED_LISTPACK] = {VALUE_HASH, .packing = RDB_LISTPACK, .timing = TIMED_AND_LEAST},
};

static const struct layout valkey_timed_hash = {VALUE_HASH, FRAME_COUNTED, .timing = TIMED_BY_VALKEY};

enum {
    NODE_PLAIN = 1,
    NODE_PACKED = 2,
    SCORE_NAN = 253,
    SCORE_INFINITY = 254,
    SCORE_MINUS_INFINITY = 255,
    ELEMENT_WORK = 3,
    KEPT_ROOM_SIZE = 1 << 20,
};

struct decoder {
    struct rdb_input *input;
    const struct layout *layout;
    enum element_payload payload;
    struct slice *string;
    uint64_t least_deadline_ms;
    struct buffer deadlines;
};

static void add(struct decoder *decoder, const struct element *element, uint64_t deadline_ms)
{
    struct rdb_input *input = decoder->input;
    if (!rdb_input_ok(input))
        return;
    if (isnan(element->score))
        rdb_input_fail(input, STATUS_DAMAGED, "a score is not a number");
    else if (deadline_ms > INT64_MAX)
        rdb_input_fail(input, STATUS_DAMAGED, "a field's deadline is malformed");
    else if (decoder->layout->type == VALUE_STRING)
        *decoder->string = element->bytes;
    else
        element_list_add(&input->elements, decoder->payload, element, input->job);
    if (deadline_ms && rdb_input_ok(input)) {
        struct element timed = {element->bytes, .score = (double)MIN(deadline_ms, RDB_FIELD_DEADLINE_MAX_MS)};
        element_list_add(&decoder->deadlines, PAYLOAD_SCORE, &timed, input->job);
    }
    job_spend(input->job, ELEMENT_WORK + work_of_bytes(element->bytes.size + element->value.size));
}

static double score_of(struct slice text)
{
    double score;
    return score_parse(text, &score) ? score : NAN;
}

static double read_score(struct decoder *decoder)
{
    if (!decoder->layout->text_scores) {
        double score;
        rdb_input_bytes(decoder->input, &score, sizeof score);
        return score;
    }
    size_t size = rdb_input_fixed(decoder->input, 1);
    if (size >= SCORE_NAN)
        return size == SCORE_NAN ? NAN : size == SCORE_INFINITY ? INFINITY : -INFINITY;
    uint8_t text[SCORE_NAN];
    rdb_input_bytes(decoder->input, text, size);
    return score_of(slice_of(text, size));
}

static void read_element(struct decoder *decoder)
{
    struct rdb_input *input = decoder->input;
    const struct layout *layout = decoder->layout;
    uint64_t deadline_ms = 0;
    if (layout->timing == TIMED || layout->timing == TIMED_AND_LEAST)
        deadline_ms = rdb_input_length(input);
    if (layout->timing == TIMED_AND_LEAST && deadline_ms)
        deadline_ms += decoder->least_deadline_ms - 1;

    struct element element = {.bytes = rdb_input_string(input, &input->first)};
    if (decoder->payload == PAYLOAD_VALUE)
        element.value = rdb_input_string(input, &input->second);
    else if (decoder->payload == PAYLOAD_SCORE)
        element.score = read_score(decoder);

    if (layout->timing == TIMED_BY_VALKEY) {
        uint64_t stored = rdb_input_fixed(input, sizeof stored);
        deadline_ms = stored == UINT64_MAX ? 0 : MAX(stored, 1);
    }
    add(decoder, &element, deadline_ms);
}

static void read_packed(struct decoder *decoder)
{
    struct rdb_input *input = decoder->input;
    const struct layout *layout = decoder->layout;
    struct rdb_packed packed = rdb_packed_open(layout->packing, rdb_input_string(input, &input->first));
    while (rdb_packed_has_more(&packed) && rdb_input_ok(input)) {
        uint8_t room[3][INTEGER_TEXT_SIZE];
        struct element element = {.bytes = rdb_packed_next(&packed, room[0])};
        if (decoder->payload == PAYLOAD_VALUE)
            element.value = rdb_packed_next(&packed, room[1]);
        else if (decoder->payload == PAYLOAD_SCORE)
            element.score = score_of(rdb_packed_next(&packed, room[1]));
        int64_t deadline_ms = 0;
        if (layout->timing != UNTIMED && !integer_parse(rdb_packed_next(&packed, room[2]), &deadline_ms))
            deadline_ms = -1;
        if (!packed.reader.failed)
            add(decoder, &element, (uint64_t)deadline_ms);
    }
    if (!rdb_packed_finish(&packed))
        rdb_input_fail(input, STATUS_DAMAGED, "the packed collection that ends here is malformed");
}

static void read_all(struct decoder *decoder)
{
    struct rdb_input *input = decoder->input;
    const struct layout *layout = decoder->layout;
    if (layout->timing == TIMED_AND_LEAST)
        decoder->least_deadline_ms = rdb_input_fixed(input, sizeof decoder->least_deadline_ms);
    uint64_t left = layout->frame == FRAME_SINGLE ? 1 : rdb_input_length(input);
    for (; left > 0 && rdb_input_ok(input); left--) {
        job_spend(input->job, 1);
        uint64_t node = layout->packing == RDB_UNPACKED ? NODE_PLAIN : NODE_PACKED;
        if (layout->frame == FRAME_TAGGED_NODES)
            node = rdb_input_length(input);
        if (node == NODE_PLAIN)
            read_element(decoder);
        else if (node == NODE_PACKED)
            read_packed(decoder);
        else
            rdb_input_fail(input, STATUS_DAMAGED, "a list's node is of no known kind");
    }
}

static const struct layout *layout_of(unsigned type, bool valkey)
{
    if (valkey && type >= RDB_TYPE_VALKEY_TIMED_HASH)
        return type == RDB_TYPE_VALKEY_TIMED_HASH ? &valkey_timed_hash : NULL;
    return type < COUNT_OF(layouts) && layouts[type].type != VALUE_NONE ? &layouts[type] : NULL;
}

bool rdb_can_decode(unsigned type, bool valkey)
{
    return layout_of(type, valkey) != NULL;
}

bool rdb_is_counted(unsigned type)
{
    return type < RDB_TYPE_VALKEY_TIMED_HASH && layouts[type].frame == FRAME_COUNTED &&
           layouts[type].packing == RDB_UNPACKED;
}

bool rdb_decode(struct rdb_input *input, unsigned type, struct rdb_parts *parts, struct slice *string)
{
    struct decoder decoder = {.input = input, .layout = layout_of(type, input->valkey), .string = string};
    if (!decoder.layout)
        return false;
    decoder.payload = elements_payload(decoder.layout->type);
    buffer_reset(&input->first, KEPT_ROOM_SIZE);
    buffer_reset(&input->second, KEPT_ROOM_SIZE);
    size_t start = input->elements.size;
    if (!input->file && decoder.layout->type != VALUE_STRING)
        buffer_reserve(&input->elements, input->rest.size);
    *string = SLICE("");
    read_all(&decoder);
    *parts = (struct rdb_parts){decoder.layout->type, input->elements.size - start + string->size,
                                decoder.deadlines.size};
    if (parts->deadlines_size > 0)
        job_copy(input->job, buffer_extend(&input->elements, parts->deadlines_size), decoder.deadlines.data,
                 parts->deadlines_size);
    buffer_free(&decoder.deadlines);
    return true;
}

bool rdb_is_empty_collection(struct rdb_parts parts)
{
    return parts.type != VALUE_STRING && parts.elements_size == 0;
}

bool rdb_build(struct rdb_parts parts, const uint8_t *bytes, struct value_space *space,
               struct rdb_value *contents, struct job *job)
{
    *contents = (struct rdb_value){value_empty(space, parts.type), value_empty(space, VALUE_ZSET)};
    struct slice elements = slice_of(bytes, parts.elements_size);
    if (parts.type == VALUE_STRING) {
        string_assign(&contents->value, elements, job);
        return true;
    }
    struct slice deadlines = slice_of(bytes + elements.size, parts.deadlines_size);
    if (elements_fill(&contents->value, elements, job) &&
        (deadlines.size == 0 || elements_fill(&contents->field_deadlines, deadlines, job)))
        return true;
    rdb_value_destroy(contents, job);
    return false;
}

void rdb_value_destroy(struct rdb_value *value, struct job *job)
{
    value_destroy(&value->value, job);
    value_destroy(&value->field_deadlines, job);
}
