/* Takes given rows through a predictor, some at a time, and narrows a failure down to the row that causes it.
 */
#include "engine/predict/answer_rows.h"

#include "engine/predict/state.h"

enum { MOST_TABLE_ROWS = 4096, MOST_TABLE_BYTES = 16 << 20 };

/* One table's way through. */
typedef struct {
    Answering *answering;
    const Rows *rows;
    Desk *desk;
    int64_t taken;
    bool sink_failed;
} Attempt;

static bool take_outcome(void *context, const Outcome *outcome, Error *error)
{
    Attempt *attempt = context;
    Answering *answering = attempt->answering;
    Answers *answers = &attempt->desk->answers;
    const Rows *rows = attempt->rows;
    for (int64_t i = 0; i < outcome->count; i++, attempt->taken++) {
        const int64_t non_finite = answers->non_finite, row = rows->reader->windowed ? -1 : attempt->taken;
        TRY(answers_take(answers, outcome, i, error));
        const char *fault = answers->annotation.usable ? NULL
                            : row >= 0 && rows->faults[row]
                                ? rows->faults[row]
                                : answers_why_unusable(answers, answers->non_finite > non_finite);
        attempt->sink_failed = !answering->sink->take(answering->sink, &attempt->desk->table, fault,
                                                      row < 0 ? 0 : rows->lines[row], error);
        TRY(!attempt->sink_failed);
        answering->answered += !fault;
        answering->unusable += fault != NULL;
    }
    return true;
}

static void close_answers(Desk *desk)
{
    answers_close(&desk->answers);
    region_free(&desk->region);
    desk->answers = (Answers){0};
    desk->has_usual_answers = false;
}

void desk_close(Desk *desk)
{
    close_answers(desk);
    row_table_close(&desk->rows);
}

/* Then the answers' columns depend on nothing but the model, and so can serve the next such table. */
static bool has_usual_answers(const Predictor *predictor)
{
    return predictor_model(predictor) == predictor->request.members.items[0].model &&
           predictor->views.items[0]->label_names.count == 0;
}

static bool open_answers(Desk *desk, const Predictor *predictor, Error *error)
{
    Dataset *view = predictor->views.items[0];
    const bool are_usual = has_usual_answers(predictor);
    desk->answers.dataset = view;
    if (are_usual && desk->has_usual_answers)
        return true;
    close_answers(desk);
    TRY(answers_open(&desk->answers, &desk->region, predictor_model(predictor), view, error));
    desk->table = answer_table_of(&desk->answers);
    desk->has_usual_answers = are_usual;
    return true;
}

static bool answer_table(Attempt *attempt, const Table *table, Error *error)
{
    const Answering *answering = attempt->answering;
    Predictor *predictor = answering->predictor;
    const ViewOptions options =
        member_view_options(&answering->data, table, predictor->request.members.count);
    TRY(predictor_view(predictor, table, &options, error));
    TRY(open_answers(attempt->desk, predictor, error));
    attempt->sink_failed = !answering->sink->start(answering->sink, &attempt->desk->table, error);
    TRY(!attempt->sink_failed);
    return attempt->rows->count == 0 ||
           predictor_predict(predictor, SPLIT_TEST, take_outcome, attempt, error);
}

static bool attempt_rows(Attempt *attempt, Error *error)
{
    const Answering *answering = attempt->answering;
    Desk *desk = attempt->desk;
    const bool answered = row_table_load(&desk->rows, attempt->rows, answering->data, error) &&
                          answer_table(attempt, desk->rows.table, error);
    if (answered && answering->observe)
        answering->observe(answering->context, desk->rows.table, attempt->rows->count);
    if (!desk->has_usual_answers)
        close_answers(desk);
    predictor_drop_rows(answering->predictor);
    row_table_unload(&desk->rows);
    return answered;
}

/* Some mistakes fail a whole table, as an index beyond an embedding does. Halving finds the row. */
static bool answer_slice(Answering *answering, Rows rows, Error *error)
{
    Attempt attempt = {answering, &rows, &answering->predictor->desk};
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
