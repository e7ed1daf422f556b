/* Self-attention for the newest step of a search: a warp takes one head of a beam back through its ancestors.
 */
#include "backends/cuda/kernels/launch.cuh"

static_assert(MAX_HEAD_UNITS <= WARP * QUAD * QUAD, "a thread holds four quads of a head");

DEVICE int share_column(Crew crew, int i)
{
    return (i * WARP + crew.member) * QUAD;
}

DEVICE Quad load_share(const Tensor &head, int64_t row, Crew crew, int i)
{
    return share_column(crew, i) < head.columns ? load_quad(head, row, share_column(crew, i)) : Quad{};
}

DEVICE void store_share(const Tensor &head, int64_t row, Crew crew, int i, Quad quad)
{
    if (share_column(crew, i) < head.columns)
        store_quad(head, row, share_column(crew, i), quad);
}

void queue_cached_heads(Queue *queue, const Op *op)
{
    const CachedHeads is = op->cached_heads;
    const int64_t beams = is.queries.rows;
    const float scale = 1 / sqrtf((float)(is.keys.columns / is.heads));
    each_crew(queue, beams * is.heads, WARP, [=] __device__(int64_t task, Crew crew) {
        const int64_t beam = task / is.heads, newest = at<int32_t>(is.ancestry.taken, beam, 0);
        auto view = [&](const Tensor &tensor) {
            return head_columns(tensor, (int)(task % is.heads), is.heads);
        };
        const Tensor keys = view(is.key_cache), values = view(is.value_cache);
        Quad query[QUAD], out[QUAD] = {};
        /* Each thread reads back only the quads that it stored. */
        FOR_QUAD (i) {
            query[i] = load_share(view(is.queries), beam, crew, i);
            store_share(keys, newest * beams + beam, crew, i, load_share(view(is.keys), beam, crew, i));
            store_share(values, newest * beams + beam, crew, i, load_share(view(is.values), beam, crew, i));
        }
        float top = -INFINITY, total = 0;
        for (int64_t step = newest, ancestor = beam; step >= 0; step--) {
            const int64_t row = step * beams + ancestor;
            ancestor = step > 0 ? at<int32_t>(is.ancestry.parents, step - 1, ancestor) : 0;
            Quad terms = {};
            FOR_QUAD (i)
                terms = terms + query[i] * load_share(keys, row, crew, i);
            const float score = scale * crew.sum((terms[0] + terms[1]) + (terms[2] + terms[3]));
            const float higher = fmaxf(top, score), fading = expf(top - higher),
                        weight = expf(score - higher);
            top = higher;
            total = total * fading + weight;
            FOR_QUAD (i)
                out[i] = out[i] * fading + load_share(values, row, crew, i) * weight;
        }
        FOR_QUAD (i)
            store_share(view(is.out), beam, crew, i, out[i] * (1 / total));
    });
}
