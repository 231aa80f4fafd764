/* The report's page: it has no script, and fetches nothing. */
#pragma once

#include "base/buffer.h"

enum {
    PAGE_COLOR_COUNT = 8 /* of the classes c0, c1 and so on; `rest` is grey */
};

/* Up to where the content begins, and from where it ends. */
void page_begin(struct buffer *html, struct slice title);
void page_end(struct buffer *html);

/* A user's bytes, cut short if they are long. Also for an attribute in double quotes. */
void page_append_name(struct buffer *html, struct slice bytes);
