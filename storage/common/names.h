/* The names of the files in a data directory. */
#pragma once

#include "storage/common/consumer.h"

#define NAME_CONTROL "control"
#define NAME_RESERVE_FILE "margin"
/* A tool builds its output in a directory of this name, or whose name ends with it. */
#define NAME_STAGING ".venn-partial"

#define NAME_NEW_CONTROL "control.new"
#define NAME_NEW_SEGMENT "segment.new"
#define NAME_NEW_SNAPSHOTS "snapshots.new"
#define NAME_NEW_TORN "torn.new"
#define NAME_NEW_TAIL "tail.new"
#define NAME_REWOUND_SEGMENT "rewound.new"
#define NAME_TAIL "tail" /* in a directory that is set aside */

enum {
    NAME_CAPACITY = 96
};

struct name {
    char text[NAME_CAPACITY];
};

struct name name_of_segment(uint64_t file_set, uint64_t number);
struct name name_of_spare(uint64_t number);
struct name name_of_snapshots(uint64_t file_set);
struct name name_of_damaged_snapshots(uint64_t file_set, uint64_t number);
struct name name_of_torn(uint64_t file_set, struct log_place place);
struct name name_of_aside(uint64_t number);
struct name name_in_aside(uint64_t number, const char *file);

/* Each returns the file's number, or 0 if the name is not of that kind. */
uint64_t name_parse_segment(const char *text, uint64_t file_set);
uint64_t name_parse_spare(const char *text);
uint64_t name_parse_aside(const char *text);

/* Whether only a store that has a control file could have made this one. */
bool name_is_ours(const char *text);
bool name_is_of_redis(const char *text);
