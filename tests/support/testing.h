/* cmocka, with the headers that it needs first and a few more assertions. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "engine/base/error.h"

#undef fail /* cmocka has a macro of this name too */
#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_near(actual, expected, tolerance)                           \
    do {                                                                   \
        double actual_ = (actual), expected_ = (expected);                 \
        if (!(fabs(actual_ - expected_) <= (tolerance)))                   \
            fail_msg("%s is %.9g, not %.9g", #actual, actual_, expected_); \
    } while (0)

#define assert_contains(text, part)                                 \
    do {                                                            \
        if (!strstr(text, part))                                    \
            fail_msg("\"%s\" does not contain \"%s\"", text, part); \
    } while (0)

/* The call succeeds; if not, the test shows the message in `error`. */
#define assert_ok(call, error)               \
    do {                                     \
        if (!(call))                         \
            fail_msg("%s", (error).message); \
    } while (0)

/* The call fails with this status, and a message that contains `part`. */
#define assert_fails(call, error, expected_status, part)   \
    do {                                                   \
        assert_false(call);                                \
        assert_contains((error).message, part);            \
        assert_int_equal((error).status, expected_status); \
    } while (0)
