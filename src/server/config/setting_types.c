#include "server/config/setting_types_internal.h"

#include "base/number.h"
#include "base/time_units.h"

#include <ctype.h>
#include <inttypes.h>

struct unit {
    const char *suffix;
    int64_t factor;
};

static const struct unit size_units[] = {
    {"", 1},         {"b", 1},         {"k", 1000},       {"kb", 1 << 10}, {"kib", 1 << 10}, {"m", 1000000},
    {"mb", 1 << 20}, {"mib", 1 << 20}, {"g", 1000000000}, {"gb", 1 << 30}, {"gib", 1 << 30}, {0},
};

static const struct unit duration_units[] = {
    {"", MS_PER_SECOND}, {"ms", 1}, {"s", MS_PER_SECOND}, {"m", MS_PER_MINUTE}, {"h", MS_PER_HOUR},
    {"d", MS_PER_DAY},   {0},
};

static const char *const output_class_names[OUTPUT_CLASS_COUNT] = {"normal", "slave", "pubsub"};

static bool parse_with_unit(struct slice text, const struct unit *units, int64_t *value)
{
    size_t digits = 0;
    while (digits < text.size && isdigit(text.data[digits]))
        digits++;
    int64_t number;
    if (!integer_parse(slice_of(text.data, digits), &number))
        return false;
    for (; units->suffix; units++)
        if (slice_is(slice_of(text.data + digits, text.size - digits), units->suffix))
            return !__builtin_mul_overflow(number, units->factor, value);
    return false;
}

/* Stores `number`, which is `scale` times what the setting's bounds count. */
static enum status store_in_range(const struct setting *setting, int64_t number, int64_t scale, void *field,
                                  struct error *error)
{
    if (number < setting->least * scale || number > setting->most * scale)
        return error_set(error, STATUS_INVALID,
                         "argument must be between %" PRId64 " and %" PRId64 " inclusive", setting->least,
                         setting->most);
    memcpy(field, &number, sizeof number);
    return STATUS_OK;
}

static enum status parse_yes_no(const struct setting *setting, struct setting_value value, void *field,
                                struct error *error)
{
    (void)setting;
    if (!slice_is(value.words[0], "yes") && !slice_is(value.words[0], "no"))
        return error_set(error, STATUS_INVALID, "argument must be 'yes' or 'no'");
    *(bool *)field = slice_is(value.words[0], "yes");
    return STATUS_OK;
}

static void format_yes_no(const void *field, struct buffer *out)
{
    buffer_printf(out, *(const bool *)field ? "yes" : "no");
}

static enum status parse_integer(const struct setting *setting, struct setting_value value, void *field,
                                 struct error *error)
{
    int64_t number;
    if (!integer_parse(value.words[0], &number))
        return error_set(error, STATUS_INVALID, "argument couldn't be parsed into an integer");
    return store_in_range(setting, number, 1, field, error);
}

static void format_integer(const void *field, struct buffer *out)
{
    buffer_printf(out, "%" PRId64, *(const int64_t *)field);
}

static enum status parse_size(const struct setting *setting, struct setting_value value, void *field,
                              struct error *error)
{
    int64_t bytes;
    if (!parse_with_unit(value.words[0], size_units, &bytes))
        return error_set(error, STATUS_INVALID, "argument must be a memory value");
    return store_in_range(setting, bytes, 1, field, error);
}

static enum status parse_duration(const struct setting *setting, struct setting_value value, void *field,
                                  struct error *error)
{
    int64_t duration_ms;
    if (!parse_with_unit(value.words[0], duration_units, &duration_ms))
        return error_set(error, STATUS_INVALID, "argument must be seconds, or a duration such as 5m or 1h");
    return store_in_range(setting, duration_ms, MS_PER_SECOND, field, error);
}

static void format_duration(const void *field, struct buffer *out)
{
    int64_t duration_ms = *(const int64_t *)field;
    if (duration_ms % MS_PER_SECOND)
        buffer_printf(out, "%" PRId64 "ms", duration_ms);
    else
        buffer_printf(out, "%" PRId64, duration_ms / MS_PER_SECOND);
}

static enum status parse_mode(const struct setting *setting, struct setting_value value, void *field,
                              struct error *error)
{
    struct slice text = value.words[0];
    int64_t mode = 0;
    size_t at = 0;
    for (; at < text.size && text.data[at] >= '0' && text.data[at] <= '7' && mode <= setting->most; at++)
        mode = mode * 8 + (text.data[at] - '0');
    if (at == 0 || at < text.size || mode > setting->most)
        return error_set(error, STATUS_INVALID, "argument must be an octal mode such as 770");
    *(int64_t *)field = mode;
    return STATUS_OK;
}

static void format_mode(const void *field, struct buffer *out)
{
    buffer_printf(out, "%" PRIo64, *(const uint64_t *)field);
}

/* Joins the words with spaces into `size` bytes. The rest is zeroed, so that equal texts are equal fields. */
static enum status store_text(struct setting_value value, char *field, size_t size, struct error *error)
{
    size_t needed = 0;
    for (size_t i = 0; i < value.count; i++) {
        if (value.words[i].size && memchr(value.words[i].data, '\0', value.words[i].size))
            return error_set(error, STATUS_INVALID, "argument must not contain a NUL byte");
        needed += value.words[i].size + 1;
    }
    if (needed > size)
        return error_set(error, STATUS_TOO_BIG, "argument must be shorter than %zu bytes", size);
    memset(field, 0, size);
    for (size_t i = 0; i < value.count; i++) {
        if (i)
            *field++ = ' ';
        field = (char *)slice_copy(field, value.words[i]);
    }
    return STATUS_OK;
}

static enum status parse_text(const struct setting *setting, struct setting_value value, void *field,
                              struct error *error)
{
    if (setting->least && value.words[0].size == 0)
        return error_set(error, STATUS_INVALID, "argument must not be empty");
    return store_text(value, field, setting->size, error);
}

static enum status parse_host(const struct setting *setting, struct setting_value value, void *field,
                              struct error *error)
{
    if (!host_is_plain(value.words[0]))
        return error_set(error, STATUS_INVALID, "argument must be a host's name or address");
    return parse_text(setting, value, field, error);
}

static void format_text(const void *field, struct buffer *out)
{
    buffer_append(out, slice_of_text(field));
}

static enum status parse_endpoint(const struct setting *setting, struct setting_value value, void *field,
                                  struct error *error)
{
    struct endpoint endpoint = {0};
    bool none = value.count == 1 ? value.words[0].size == 0
                                 : slice_is(value.words[0], "no") && slice_is(value.words[1], "one");
    if (!none) {
        if (value.count != 2 || value.words[0].size == 0)
            return error_set(error, STATUS_INVALID, "argument must be a host and a port");
        enum status status =
            parse_integer(setting, (struct setting_value){value.words + 1, 1}, &endpoint.port, error);
        if (status == STATUS_OK)
            status = store_text((struct setting_value){value.words, 1}, endpoint.host, sizeof endpoint.host,
                                error);
        if (status != STATUS_OK)
            return status;
    }
    *(struct endpoint *)field = endpoint;
    return STATUS_OK;
}

static void format_endpoint(const void *field, struct buffer *out)
{
    const struct endpoint *endpoint = field;
    if (endpoint->host[0])
        buffer_printf(out, "%s %" PRId64, endpoint->host, endpoint->port);
}

static enum status parse_sync(const struct setting *setting, struct setting_value value, void *field,
                              struct error *error)
{
    (void)setting;
    bool every_second = slice_is(value.words[0], "everysec");
    if (!every_second && !slice_is(value.words[0], "always"))
        return error_set(error, STATUS_INVALID, "argument(s) must be one of the following: always, everysec");
    *(bool *)field = every_second;
    return STATUS_OK;
}

static void format_sync(const void *field, struct buffer *out)
{
    buffer_append(out, *(const bool *)field ? SLICE("everysec") : SLICE("always"));
}

/* Both MAX_MEMORY_AUTO and SYNC_REPLICAS_AUTO are stored as all ones. */
static bool parse_auto(struct setting_value value, void *field)
{
    if (slice_is(value.words[0], "auto"))
        *(int64_t *)field = -1;
    return slice_is(value.words[0], "auto");
}

static enum status parse_sync_replicas(const struct setting *setting, struct setting_value value, void *field,
                                       struct error *error)
{
    if (slice_is(value.words[0], "majority"))
        *(int64_t *)field = SYNC_REPLICAS_MAJORITY;
    else if (!parse_auto(value, field) && parse_integer(setting, value, field, error) != STATUS_OK)
        return error_set(error, STATUS_INVALID, "argument must be majority, auto or a number of replicas");
    return STATUS_OK;
}

static enum status parse_max_memory(const struct setting *setting, struct setting_value value, void *field,
                                    struct error *error)
{
    return parse_auto(value, field) ? STATUS_OK : parse_size(setting, value, field, error);
}

static void format_auto_or_integer(const void *field, struct buffer *out)
{
    if (*(const int64_t *)field == -1)
        buffer_append(out, SLICE("auto"));
    else
        format_integer(field, out);
}

static void format_sync_replicas(const void *field, struct buffer *out)
{
    if (*(const int64_t *)field == SYNC_REPLICAS_MAJORITY)
        buffer_append(out, SLICE("majority"));
    else
        format_auto_or_integer(field, out);
}

static enum output_class find_output_class(struct slice name)
{
    if (slice_is(name, "replica"))
        return OUTPUT_REPLICA;
    enum output_class found = OUTPUT_NORMAL;
    while (found < OUTPUT_CLASS_COUNT && !slice_is(name, output_class_names[found]))
        found++;
    return found;
}

/* Groups of "class hard soft seconds". A class that is not named keeps its limits. */
static enum status parse_output_limits(const struct setting *setting, struct setting_value value, void *field,
                                       struct error *error)
{
    enum {
        GROUP_WORDS = 4
    };
    if (value.count % GROUP_WORDS)
        return error_set(error, STATUS_INVALID, "Wrong number of arguments in buffer limit configuration.");
    struct output_limit limits[OUTPUT_CLASS_COUNT];
    memcpy(limits, field, sizeof limits);
    for (const struct slice *group = value.words; group < value.words + value.count; group += GROUP_WORDS) {
        enum output_class named = find_output_class(group[0]);
        int64_t hard, soft, soft_ms;
        if (named == OUTPUT_CLASS_COUNT)
            return error_set(error, STATUS_INVALID,
                             "Invalid client class specified in buffer limit configuration.");
        if (!parse_with_unit(group[1], size_units, &hard) || !parse_with_unit(group[2], size_units, &soft) ||
            !parse_with_unit(group[3], duration_units, &soft_ms) || soft_ms / MS_PER_SECOND > setting->most)
            return error_set(error, STATUS_INVALID,
                             "Error in hard, soft or soft_seconds setting in buffer limit configuration.");
        limits[named] = (struct output_limit){(uint64_t)hard, (uint64_t)soft, soft_ms};
    }
    memcpy(field, limits, sizeof limits);
    return STATUS_OK;
}

static void format_output_limits(const void *field, struct buffer *out)
{
    const struct output_limit *limits = field;
    for (size_t i = 0; i < OUTPUT_CLASS_COUNT; i++) {
        buffer_printf(out, "%s%s %" PRIu64 " %" PRIu64 " ", i ? " " : "", output_class_names[i],
                      limits[i].hard, limits[i].soft);
        format_duration(&limits[i].soft_ms, out);
    }
}

const struct setting_type yes_no_setting = {"yes|no", false, parse_yes_no, format_yes_no};
const struct setting_type integer_setting = {"N", false, parse_integer, format_integer};
const struct setting_type size_setting = {"SIZE", false, parse_size, format_integer};
const struct setting_type duration_setting = {"DURATION", false, parse_duration, format_duration};
const struct setting_type mode_setting = {"MODE", false, parse_mode, format_mode};
const struct setting_type text_setting = {"TEXT", false, parse_text, format_text};
const struct setting_type path_setting = {"PATH", false, parse_text, format_text};
const struct setting_type host_setting = {"HOST", false, parse_host, format_text};
const struct setting_type addresses_setting = {"ADDRESS...", true, parse_text, format_text};
const struct setting_type endpoint_setting = {"HOST PORT", true, parse_endpoint, format_endpoint};
const struct setting_type sync_setting = {"always|everysec", false, parse_sync, format_sync};
const struct setting_type sync_replicas_setting = {"majority|auto|N", false, parse_sync_replicas,
                                                   format_sync_replicas};
const struct setting_type max_memory_setting = {"auto|SIZE", false, parse_max_memory, format_auto_or_integer};
const struct setting_type output_limits_setting = {"CLASS HARD SOFT DURATION", true, parse_output_limits,
                                                   format_output_limits};
