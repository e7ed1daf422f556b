/* Paths of CTC: the shortest for some labels, and the likeliest for some logits. */
#include "engine/losses/ctc.h"

#include "engine/losses/objective.h"

int64_t ctc_steps_needed(const int32_t *labels, int64_t count)
{
    int64_t steps = count;
    for (int64_t i = 1; i < count; i++)
        steps += labels[i] == labels[i - 1];
    return steps;
}

/* START and END are never labels, so where a poor model prefers one it counts as a blank. */
int64_t ctc_decode(const float *logits, int64_t steps, int64_t width, int32_t *tokens)
{
    int64_t count = 0;
    for (int64_t step = 0, previous = TOKEN_PAD; step < steps; step++) {
        const int64_t token = largest_at(logits + step * width, width);
        if (token != previous && (token == TOKEN_UNKNOWN || token >= RESERVED_TOKENS))
            tokens[count++] = (int32_t)token;
        previous = token;
    }
    return count;
}
