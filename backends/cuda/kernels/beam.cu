/* A step of beam search. */
#include "backends/cuda/kernels/launch.cuh"

/* A score as an integer in the same order. NaN ranks lowest, but above an offer that is not made. */
enum : uint32_t { RANK_NOT_OFFERED = 0, RANK_NAN = 1, SIGN_BIT = 0x80000000 };

DEVICE uint32_t rank_of(float score)
{
    uint32_t bits = score == 0 ? 0 : float_bits(score);
    return score != score ? (uint32_t)RANK_NAN : bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

DEVICE float score_of(uint32_t rank)
{
    return float_from_bits(rank & SIGN_BIT ? rank ^ SIGN_BIT : ~rank);
}

static Tensor rank_offers(Queue *queue, BeamStep beam)
{
    int64_t vocabulary = beam.logits.columns;
    Tensor ranks = queue_scratch(queue, TYPE_I32, beam.logits.rows, vocabulary);
    each_row(queue, ranks.rows, vocabulary, [=] __device__(int64_t r, Crew crew) {
        bool ended = at<int32_t>(beam.tokens, r, 0) == TOKEN_END;
        float score = load(beam.scores, r, 0);
        Softmax softmax(crew, vocabulary, [&](int64_t token) { return load(beam.logits, r, token); });
        FOR_SHARE (token, crew, vocabulary) {
            bool offered = ended ? token == TOKEN_END : token != TOKEN_PAD && token != TOKEN_START;
            float offer = ended ? score : score + softmax.log_of(load(beam.logits, r, token));
            at<uint32_t>(ranks, r, token) = offered ? rank_of(offer) : (uint32_t)RANK_NOT_OFFERED;
        }
    });
    return ranks;
}

/* An offer's key is its rank, then its place reversed, so no two tie. Each round takes the best below the
 * last. */
void queue_beam_step(Queue *queue, const Op *op)
{
    using Key = unsigned long long;
    BeamStep beam = op->beam_step;
    int64_t vocabulary = beam.logits.columns, offers = beam.width * vocabulary;
    Tensor ranks = rank_offers(queue, beam);
    each_row(queue, ranks.rows / beam.width, offers, [=] __device__(int64_t source, Crew crew) {
        int64_t first_row = source * beam.width;
        Key last = ~Key{0};
        for (int64_t r = first_row; r < first_row + beam.width; r++) {
            Key best = 0;
            FOR_SHARE (place, crew, offers) {
                Key key = (Key)at<uint32_t>(ranks, first_row, place) << 32 | ~(uint32_t)place;
                best = key < last ? greater(best, key) : best;
            }
            last = crew.reduce(best, [](Key a, Key b) { return greater(a, b); });
            if (crew.member == 0) {
                store(beam.scores, r, 0, score_of((uint32_t)(last >> 32)));
                at<int32_t>(beam.tokens, r, 0) = (int32_t)(~(uint32_t)last % vocabulary);
                at<int32_t>(beam.parents, r, 0) = (int32_t)(first_row + ~(uint32_t)last / vocabulary);
                if (present(beam.ancestry.taken))
                    at<int32_t>(beam.ancestry.parents, at<int32_t>(beam.ancestry.taken, r, 0)++, r) =
                        at<int32_t>(beam.parents, r, 0);
            }
        }
    });
}
