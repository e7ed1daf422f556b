/* Spacing out a program's temporaries for a backend that overlaps ops. */
#include "engine/core/random.h"
#include "engine/graph/program.h"
#include "tests/support/testing.h"

enum { OPS = 60 };

/* Each op copies one of the last few tensors to a new one, and has a workspace. */
static Program spaced_chain(uint64_t seed, int64_t most_floats)
{
    Program program = {0};
    Tensor tensors[OPS];
    for (int i = 0; i < OPS; i++) {
        const uint64_t key = random_mix(seed, (uint64_t)i);
        tensors[i] = program_temporary(&program, TYPE_F32, 1, 1 + (int64_t)(key >> 8) % most_floats, i < 2);
        Op op = {OP_COPY, .copy = {tensors[max64(0, i - (int64_t)(key % 6))], tensors[i]}};
        op.workspace = program_temporary(&program, TYPE_U8, 1, 1 + (int64_t)(key >> 32) % most_floats, false);
        program_append(&program, &op);
    }
    program_plan(&program);
    program_space_out(&program);
    return program;
}

static bool share_memory(const Buffer *a, const Buffer *b)
{
    return a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
}

TEST(spaced_temporaries_that_are_alive_together_never_overlap)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        Program program = spaced_chain(seed, seed % 2 ? 3000 : 100000000);
        const Buffer *buffers = program.buffers.items, *end = buffers + program.buffers.count;
        for (const Buffer *a = buffers; a < end; a++) {
            assert_true(a->offset % ARENA_ALIGNMENT == 0 && a->offset + a->bytes <= program.arena_bytes);
            for (const Buffer *b = buffers; b < a; b++)
                if (a->pinned || b->pinned || (a->first_use <= b->last_use && b->first_use <= a->last_use))
                    assert_false(share_memory(a, b));
        }
        program_free(&program);
    }
}

TEST(ops_in_a_row_get_workspaces_of_their_own)
{
    Program program = {0};
    for (int i = 0; i < 2; i++)
        program_append(&program,
                       &(Op){OP_FILL, .workspace = program_temporary(&program, TYPE_U8, 1, KIB, false)});
    program_plan(&program);
    assert_true(share_memory(program.buffers.items, program.buffers.items + 1));
    program_space_out(&program);
    assert_false(share_memory(program.buffers.items, program.buffers.items + 1));
    program_free(&program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spaced_temporaries_that_are_alive_together_never_overlap),
        cmocka_unit_test(ops_in_a_row_get_workspaces_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
