#include "tools/common/time_text.h"

#include "base/time_units.h"
#include "tools/common/cli.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

enum {
    DECIMAL = 10,
    DAYS_PER_WEEK = 7,
    TM_BASE_YEAR = 1900,
    LONGEST_COUNT = 11, /* digits, so that a count of seconds fits as microseconds */
};

/* Each `take` moves past what it finds, and stays where it is otherwise. */

static bool take_word(const char **at, const char *word)
{
    bool found = strncasecmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static void take_spaces(const char **at)
{
    *at += strspn(*at, " \t\r\n");
}

static bool at_end(const char *at)
{
    take_spaces(&at);
    return *at == '\0';
}

static bool take_number(const char **at, int fewest_digits, int most_digits, int64_t *number)
{
    int64_t value = 0;
    int count = 0;
    for (; count < most_digits && isdigit((unsigned char)(*at)[count]); count++)
        value = value * DECIMAL + (*at)[count] - '0';
    if (count < fewest_digits)
        return false;
    *at += count;
    *number = value;
    return true;
}

static bool take_field(const char **at, int fewest_digits, int most_digits, int *field)
{
    int64_t number = *field;
    bool found = take_number(at, fewest_digits, most_digits, &number);
    *field = (int)number;
    return found;
}

/* In millionths. Finer digits are dropped, which rounds toward the past. */
static int64_t take_fraction(const char **at, const char *marks)
{
    int64_t fraction = 0;
    if (**at == '\0' || !strchr(marks, **at) || !isdigit((unsigned char)(*at)[1]))
        return 0;
    for (int64_t scale = US_PER_SECOND / DECIMAL; isdigit((unsigned char)*++*at); scale /= DECIMAL)
        fraction += (**at - '0') * scale;
    return fraction;
}

/* In microseconds; 0 if there is none. A capital M could be a month, so it is no unit. */
static int64_t take_unit(const char **at)
{
    static const struct {
        const char *names[5];
        int64_t us;
    } units[] = {
        {{"ms"}, US_PER_MS},
        {{"s", "sec", "secs", "second", "seconds"}, US_PER_SECOND},
        {{"m", "min", "mins", "minute", "minutes"}, US_PER_MINUTE},
        {{"h", "hr", "hrs", "hour", "hours"}, US_PER_HOUR},
        {{"d", "day", "days"}, US_PER_DAY},
        {{"w", "week", "weeks"}, DAYS_PER_WEEK * US_PER_DAY},
    };
    struct slice word = slice_of(*at, 0);
    while (isalpha(word.data[word.size]))
        word.size++;
    for (size_t i = 0; i < COUNT_OF(units) && !slice_equal(word, SLICE("M")); i++) {
        for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++) {
            if (slice_is(word, units[i].names[j])) {
                *at += word.size;
                return units[i].us;
            }
        }
    }
    return 0;
}

static bool parse_age(const char *at, int64_t now_us, int64_t *time_us)
{
    double age_us = 0;
    take_word(&at, "-");
    do {
        int64_t count;
        if (!take_number(&at, 1, LONGEST_COUNT, &count))
            return false;
        double amount = (double)count + (double)take_fraction(&at, ".") / US_PER_SECOND;
        take_spaces(&at);
        int64_t unit_us = take_unit(&at);
        if (unit_us == 0)
            return false;
        age_us += amount * (double)unit_us;
        take_spaces(&at);
    } while (isdigit((unsigned char)*at));
    take_word(&at, "ago");
    *time_us = age_us < (double)now_us ? now_us - (int64_t)age_us : 0;
    return at_end(at);
}

static bool parse_unix(const char *at, int64_t *time_us)
{
    int64_t seconds;
    if (!take_word(&at, "@") || !take_number(&at, 1, LONGEST_COUNT, &seconds))
        return false;
    *time_us = seconds * US_PER_SECOND + take_fraction(&at, ".,");
    return at_end(at);
}

struct calendar_time {
    struct tm fields;
    int64_t fraction_us;
    bool has_zone;
    int east_seconds;
};

static bool take_date(const char **at, struct tm *fields)
{
    if (!take_field(at, 4, 4, &fields->tm_year))
        return false;
    const char *mark = take_word(at, "-") ? "-" : take_word(at, "/") ? "/" : "";
    int fewest = *mark ? 1 : 2;
    bool found = take_field(at, fewest, 2, &fields->tm_mon) && take_word(at, mark) &&
                 take_field(at, fewest, 2, &fields->tm_mday);
    fields->tm_year -= TM_BASE_YEAR;
    fields->tm_mon--;
    return found;
}

static bool take_clock(const char **at, struct calendar_time *time)
{
    struct tm *fields = &time->fields;
    if (!take_field(at, 1, 2, &fields->tm_hour))
        return false;
    const char *mark = take_word(at, ":") ? ":" : "";
    if (!take_field(at, 2, 2, &fields->tm_min))
        return false;
    if (*mark ? !take_word(at, mark) : !isdigit((unsigned char)**at))
        return true;
    if (!take_field(at, 2, 2, &fields->tm_sec))
        return false;
    time->fraction_us = take_fraction(at, ".,");
    return true;
}

static bool take_zone(const char **at, struct calendar_time *time)
{
    take_spaces(at);
    time->has_zone = take_word(at, "Z") || take_word(at, "UTC") || take_word(at, "GMT");
    int sign = take_word(at, "+") ? 1 : take_word(at, "-") ? -1 : 0;
    int hours = 0, minutes = 0;
    if (sign == 0)
        return true;
    if (!take_field(at, 1, 2, &hours) ||
        ((take_word(at, ":") || isdigit((unsigned char)**at)) && !take_field(at, 2, 2, &minutes)))
        return false;
    time->has_zone = true;
    time->east_seconds = sign * (int)(hours * SECONDS_PER_HOUR + minutes * SECONDS_PER_MINUTE);
    return hours < SECONDS_PER_DAY / SECONDS_PER_HOUR && minutes < SECONDS_PER_HOUR / SECONDS_PER_MINUTE;
}

static bool parse_calendar(const char *at, struct calendar_time *time)
{
    if (!take_date(&at, &time->fields))
        return false;
    const char *after_date = at;
    if (!take_word(&at, "T") && !take_word(&at, "_"))
        take_spaces(&at);
    if (at > after_date && isdigit((unsigned char)*at)) {
        if (!take_clock(&at, time))
            return false;
    } else {
        at = after_date;
    }
    return take_zone(&at, time) && at_end(at);
}

/* timegm and mktime carry over what is out of range, so a time that does not exist comes back changed. */
static bool same_fields(const struct tm *a, const struct tm *b)
{
    return a->tm_year == b->tm_year && a->tm_mon == b->tm_mon && a->tm_mday == b->tm_mday &&
           a->tm_hour == b->tm_hour && a->tm_min == b->tm_min && a->tm_sec == b->tm_sec;
}

/* Returns why that is no one moment, or NULL. */
static const char *resolve_local(const struct tm *fields, time_t *seconds)
{
    bool found = false;
    for (int summer = 0; summer <= 1; summer++) {
        struct tm candidate = *fields;
        candidate.tm_isdst = summer;
        time_t reading = mktime(&candidate);
        if (!same_fields(&candidate, fields))
            continue;
        if (found && reading != *seconds)
            return "comes twice in local time, as the clocks go back; add a zone such as +01:00";
        *seconds = reading;
        found = true;
    }
    return found ? NULL : "does not exist in local time, as the clocks go forward; add a zone such as Z";
}

enum status time_parse(const char *text, int64_t now_us, struct parsed_time *parsed, struct error *error)
{
    *parsed = (struct parsed_time){.time_us = now_us};
    const char *at = text;
    take_spaces(&at);
    const char *rest = at;
    if ((take_word(&rest, "now") && at_end(rest)) || parse_unix(at, &parsed->time_us) ||
        parse_age(at, now_us, &parsed->time_us))
        return STATUS_OK;
    struct calendar_time time = {0};
    const char *fault = NULL;
    if (!parse_calendar(at, &time))
        fault = "is not a time. Write 2026-03-01T14:05:00Z, '2026-03-01 15:05 +01:00', an age such as 10m, "
                "or @ and Unix seconds";
    struct tm as_utc = time.fields;
    time_t seconds = timegm(&as_utc) - time.east_seconds;
    if (!fault && !same_fields(&as_utc, &time.fields))
        fault = "is not on the calendar";
    if (!fault && !time.has_zone)
        fault = resolve_local(&time.fields, &seconds);
    if (fault)
        return error_set(error, STATUS_INVALID, "%s %s", cli_quote(slice_of_text(text)).text, fault);
    *parsed = (struct parsed_time){(int64_t)seconds * US_PER_SECOND + time.fraction_us, !time.has_zone};
    return STATUS_OK;
}

struct time_text time_format(int64_t time_us)
{
    int64_t fraction = time_us % US_PER_SECOND;
    time_t seconds = time_us / US_PER_SECOND - (fraction < 0);
    struct tm fields;
    struct time_text text;
    size_t size = strftime(text.text, sizeof text.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
    snprintf(text.text + size, sizeof text.text - size, ".%06" PRId64 "Z",
             fraction < 0 ? fraction + US_PER_SECOND : fraction);
    return text;
}
