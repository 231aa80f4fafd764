/* The kinds of value that a setting can have, with the C type of each one's field. */
#pragma once

#include "server/config/setting_table.h"

extern const struct setting_type yes_no_setting;        /* bool */
extern const struct setting_type integer_setting;       /* int64_t */
extern const struct setting_type size_setting;          /* uint64_t bytes, written as 100, 5k or 1gb */
extern const struct setting_type duration_setting;      /* int64_t milliseconds, written as 90, 5m or 1h */
extern const struct setting_type mode_setting;          /* int64_t, written in octal */
extern const struct setting_type text_setting;          /* char[] */
extern const struct setting_type path_setting;          /* char[] */
extern const struct setting_type host_setting;          /* char[] */
extern const struct setting_type addresses_setting;     /* char[] */
extern const struct setting_type endpoint_setting;      /* struct endpoint */
extern const struct setting_type sync_setting;          /* bool: true for everysec */
extern const struct setting_type max_memory_setting;    /* uint64_t */
extern const struct setting_type sync_replicas_setting; /* int64_t */
extern const struct setting_type output_limits_setting; /* struct output_limit[OUTPUT_CLASS_COUNT] */
