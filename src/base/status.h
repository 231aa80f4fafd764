/* The one result type, and the message that goes with it. */
#pragma once

#include "base/macros.h"

enum status {
    STATUS_OK,
    STATUS_NOT_FOUND,
    STATUS_WRONG_TYPE,
    STATUS_INVALID,  /* bad input */
    STATUS_TOO_BIG,  /* past a stated limit */
    STATUS_BUSY,     /* someone else has it; trying later may work */
    STATUS_NO_SPACE, /* the disk is full and nothing was changed */
    STATUS_IO,
    STATUS_DAMAGED,
    STATUS_TOO_NEW, /* written by a later version */
};

/* One line for a person. A storage error names its file and offset. */
struct error {
    char text[2048];
};

/* Each fills `error` and returns `status`, so that a failure is one statement. */
MUST_USE PRINTF_LIKE(3) enum status
    error_set(struct error *error, enum status status, const char *format, ...);
/* Puts "context: " before the message that is there. */
MUST_USE PRINTF_LIKE(3) enum status
    error_wrap(struct error *error, enum status status, const char *format, ...);
/* Ends the message with the meaning of the errno `code`, and returns STATUS_NO_SPACE or STATUS_IO. */
MUST_USE PRINTF_LIKE(3) enum status error_system(struct error *error, int code, const char *format, ...);
