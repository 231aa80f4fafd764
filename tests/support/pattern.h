/* The notation in which tests write the replies that they expect. It is JSON, and a little more:
 *
 *   3  null  true  false
 *   "a b"  'a b'  word     any reply that is text, also a status or a RESP3 double
 *   [a, 2]  {a: 2}         an aggregate in that order; brackets take any kind, braces only a map
 *   ~[a, b]                the same items in any order
 *   error WORDS            an error that contains WORDS
 *   *                      anything
 */
#pragma once

#include "tools/harness/response.h"

bool pattern_matches(const char *pattern, const struct response *response);
