/* Reads the records of a range's log in order, while other threads decompress the batches that come next. */
#pragma once

#include "storage/backup/history_range.h"

struct log_stream;

/* Borrows an open reader, and `path` for messages. It reads ahead, but reports a failure only on getting
 * there.
 */
struct log_stream *log_stream_create(struct history_range_reader *reader, const char *path);
void log_stream_destroy(struct log_stream *stream);

/* STATUS_NOT_FOUND at the end. The record lasts until the next call. */
MUST_USE enum status log_stream_next(struct log_stream *stream, struct log_record *record,
                                     struct error *error);
