/* Stands in for libFuzzer's main: gives a target its kept inputs, and each with its end cut off. */
#include "tests/fuzz/fuzz.h"

#include "base/memory.h"
#include "tests/support/test.h"

#include <errno.h>
#include <glob.h>

static void feed(struct slice input)
{
    /* A copy of the exact size lets ASan see a read past the end. */
    uint8_t *copy = memory_allocate(input.size);
    slice_copy(copy, input);
    assert_int_equal(LLVMFuzzerTestOneInput(copy, input.size), 0);
    memory_free(copy);
}

static void kept_inputs_do_no_harm(void **state)
{
    (void)state;
    const char *pattern =
        test_format("tests/fuzz/corpus/%s/*", program_invocation_short_name + strlen("fuzz_"));
    glob_t inputs;
    if (glob(pattern, 0, NULL, &inputs) != 0)
        FAIL("there is no %s", pattern);
    for (size_t i = 0; i < inputs.gl_pathc; i++) {
        print_message("%s\n", inputs.gl_pathv[i]);
        struct slice input = test_read(inputs.gl_pathv[i]);
        feed(input);
        feed(slice_of(input.data, input.size / 2));
    }
    globfree(&inputs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(kept_inputs_do_no_harm)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
