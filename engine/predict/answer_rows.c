/* Takes given rows through a predictor, some at a time, and narrows a failure down to the row that causes it.
 */
#include "engine/predict/answer_rows.h"

#include "engine/predict/state.h"

enum { MOST_TABLE_ROWS = 4096, MOST_TABLE_BYTES = 16 << 20 };

/* One table's way through. */
typedef struct {
    Answering *answering;
    const Rows *rows;
    Answers answers;
    AnswerTable table;
    int64_t taken;
    bool sink_failed;
} Attempt;

static bool take_outcome(void *context, const Outcome *outcome, Error *error)
{
    Attempt *attempt = context;
    Answering *answering = attempt->answering;
    Answers *answers = &attempt->answers;
    const Rows *rows = attempt->rows;
    for (int64_t i = 0; i < outcome->count; i++, attempt->taken++) {
        const int64_t non_finite = answers->non_finite, row = rows->reader->windowed ? -1 : attempt->taken;
        TRY(answers_take(answers, outcome, i, error));
        const char *fault = answers->annotation.usable ? NULL
                            : row >= 0 && rows->faults[row]
                                ? rows->faults[row]
                                : answers_why_unusable(answers, answers->non_finite > non_finite);
        attempt->sink_failed = !answering->sink->take(answering->sink, &attempt->table, fault,
                                                      row < 0 ? 0 : rows->lines[row], error);
        TRY(!attempt->sink_failed);
        answering->answered += !fault;
        answering->unusable += fault != NULL;
    }
    return true;
}

static bool answer_table(Attempt *attempt, Region *region, const Table *table, Error *error)
{
    const Answering *answering = attempt->answering;
    Predictor *predictor = answering->predictor;
    const ViewOptions options =
        member_view_options(&answering->data, table, predictor->request.members.count);
    TRY(predictor_view(predictor, table, &options, error));
    TRY(answers_open(&attempt->answers, region, predictor_model(predictor), predictor->views.items[0],
                     error));
    attempt->table = answer_table_of(&attempt->answers);
    attempt->sink_failed = !answering->sink->start(answering->sink, &attempt->table, error);
    TRY(!attempt->sink_failed);
    return attempt->rows->count == 0 ||
           predictor_predict(predictor, SPLIT_TEST, take_outcome, attempt, error);
}

static bool attempt_rows(Attempt *attempt, Error *error)
{
    Region region = {0};
    Table *table = rows_open_table(attempt->rows, attempt->answering->data, error);
    const bool answered = table && answer_table(attempt, &region, table, error);
    if (answered && attempt->answering->observe)
        attempt->answering->observe(attempt->answering->context, table, attempt->rows->count);
    answers_close(&attempt->answers);
    predictor_drop_rows(attempt->answering->predictor);
    table_close(table);
    region_free(&region);
    return answered;
}

/* Some mistakes fail a whole table, as an index beyond an embedding does. Halving finds the row. */
static bool answer_slice(Answering *answering, Rows rows, Error *error)
{
    Attempt attempt = {answering, &rows};
    if (attempt_rows(&attempt, error))
        return true;
    const int64_t first = attempt.taken, left = rows.count - first;
    if (rows.reader->windowed || attempt.sink_failed || left == 0 ||
        (error->status != STATUS_DATA && error->status != STATUS_RESOURCE))
        return false;
    if (left > 1)
        return answer_slice(answering, rows_slice(rows, first, left / 2), error) &&
               answer_slice(answering, rows_slice(rows, first + left / 2, left - left / 2), error);
    if (first == 0 && (rows.faults[0] || error->status == STATUS_RESOURCE))
        return false;
    if (first == 0)
        rows_fault(&rows, 0, "%s", error->message);
    return answer_slice(answering, rows_slice(rows, first, 1), error);
}

/* Whole batches, so that each row is rounded as it would be in a file. */
static int64_t rows_at_once(const Predictor *predictor)
{
    const Schema *schema = predictor->request.members.items[0].model->schema;
    int64_t row_bytes = 1;
    for (int i = 0; i < schema->input_count; i++)
        row_bytes += shape_count(schema->fields.items[i].shape) * (int64_t)sizeof(float);
    return round_up(max64(1, min64(MOST_TABLE_ROWS, MOST_TABLE_BYTES / row_bytes)),
                    predictor->request.batch_size);
}

bool answer_rows(Answering *answering, const Rows *rows, Error *error)
{
    if (rows->reader->windowed || rows->count == 0)
        return answer_slice(answering, *rows, error);
    const int64_t step = rows_at_once(answering->predictor);
    for (int64_t first = 0; first < rows->count; first += step)
        TRY(answer_slice(answering, rows_slice(*rows, first, min64(step, rows->count - first)), error));
    return true;
}
