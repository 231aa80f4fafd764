/* The names of the files in a data directory. */
#pragma once

#include "storage/common/consumer.h"

#define NAME_CONTROL "control"
#define NAME_RESERVE_FILE "margin"
#define NAME_NEW_CONTROL "control.new"
#define NAME_NEW_SEGMENT "segment.new"
#define NAME_NEW_SNAPSHOTS "snapshots.new"
#define NAME_NEW_TORN "torn.new"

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

/* Each returns the file's number, or 0 if the name is not of that kind. */
uint64_t name_parse_segment(const char *text, uint64_t file_set);
uint64_t name_parse_spare(const char *text);

/* Whether only a store that has a control file could have made this one. */
bool name_is_ours(const char *text);
bool name_is_of_redis(const char *text);
