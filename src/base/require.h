/* Assertions for our own bugs. They stay on in release builds; bad input gets an error instead. */
#pragma once

_Noreturn void require_failed(const char *condition, const char *file, int line);

#define REQUIRE(condition)                                                                                   \
    (__builtin_expect(!!(condition), 1) ? (void)0 : require_failed(#condition, __FILE__, __LINE__))
#define UNREACHABLE() require_failed("unreachable", __FILE__, __LINE__)
