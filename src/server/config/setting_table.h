/* The one table of settings: their names, how each is read and written as text, and its line of help. */
#pragma once

#include "server/config/settings.h"

enum {
    SETTING_NAME_LIMIT = 2,
    SETTING_WORD_LIMIT = 16, /* in one value */
};

enum setting_flag {
    SETTING_FIXED = 1 << 0,  /* CONFIG SET refuses it */
    SETTING_SECRET = 1 << 1, /* its value is in no log */
};

struct setting;

struct setting_value {
    const struct slice *words; /* at least one */
    size_t count;
};

struct setting_type {
    const char *placeholder; /* for help: "SECONDS" */
    bool many_words;
    /* A failure leaves `field` alone, and its message does not repeat the value. */
    enum status (*parse)(const struct setting *setting, struct setting_value value, void *field,
                         struct error *error);
    /* Appends text that `parse` takes back. */
    void (*format)(const void *field, struct buffer *out);
};

struct setting {
    const char *names[SETTING_NAME_LIMIT]; /* the usual one, and perhaps another */
    const struct setting_type *type;
    size_t offset; /* of its field in struct settings */
    size_t size;
    int64_t least, most; /* for numbers, in the unit that people write */
    unsigned flags;
    const char *initial; /* NULL: the engine's default, or empty */
    const char *help;
};

/* Ends with a row that has no name. */
extern const struct setting setting_table[];

/* In any letter case. NULL if there is none. */
const struct setting *setting_find(struct slice name);

/* One word with spaces in it does for a value of many words. A failure changes nothing. */
MUST_USE enum status setting_parse(const struct setting *setting, struct setting_value value,
                                   struct settings *settings, struct error *error);
void setting_format(const struct setting *setting, const struct settings *settings, struct buffer *out);
/* As people would write it. A NUL follows. */
void setting_format_default(const struct setting *setting, struct buffer *out);
bool setting_equal(const struct setting *setting, const struct settings *a, const struct settings *b);
