#pragma once

/* The path of a program that runs Debian's Redis with these flags after its others. */
const char *redis_with(const char *flags);
