/* Names the columns of the answers, and looks up their cells. */
#include "engine/predict/answer_table.h"

#include <math.h>

#include "engine/config/json_text.h"

enum { STEP_DIGITS = 15 };

static int64_t numbers_in_row(const Answer *answer)
{
    return answer->shape.rank == 0 ? 0 : shape_count(answer->shape) / max64(1, answer->steps);
}

static void name_number(Text *out, const Answer *answer, int64_t element)
{
    if (answer->has_text) {
        text_append(out, answer->name);
        text_append(out, ".");
        text_append(out, answer->names.items[element]);
    } else if (answer->names.count > 1 && answer->names.count == numbers_in_row(answer)) {
        text_append(out, answer->names.items[element]);
    } else {
        csv_name_element(out, answer->name, answer->steps ? SHAPE(numbers_in_row(answer)) : answer->shape,
                         element);
    }
}

static void spell_keys(Region *region, AnswerTable *table)
{
    Text key = {0};
    for (int64_t i = 0; i < table->columns.count; i++) {
        text_clear(&key);
        text_append(&key, i ? ", " : "");
        json_append_string(&key, table->columns.items[i].name);
        text_append(&key, ": ");
        table->columns.items[i].key = region_text(region, key.bytes);
    }
    text_free(&key);
}

AnswerTable answer_table_of(const Answers *answers)
{
    Region *region = answers->region;
    AnswerTable table = {answers, .steps = 1};
    for (int64_t i = 0; i < answers->label_names.count; i++) {
        APPEND(region, table.columns, (AnswerColumn){answers->label_names.items[i], ANSWER_LABEL, i});
        if (i + 1 == answers->window_labels)
            APPEND(region, table.columns, (AnswerColumn){"step", ANSWER_STEP});
    }
    Text name = {0};
    for (int64_t i = 0; i < answers->targets.count; i++) {
        const Answer *answer = &answers->targets.items[i];
        table.steps = max64(table.steps, answer->steps);
        if (answer->has_text)
            APPEND(region, table.columns, (AnswerColumn){answer->name, ANSWER_TEXT, i});
        for (int64_t element = 0; element < numbers_in_row(answer); element++) {
            text_clear(&name);
            name_number(&name, answer, element);
            APPEND(region, table.columns,
                   (AnswerColumn){region_text(region, text_string(&name)), ANSWER_NUMBER, i, element});
        }
    }
    text_free(&name);
    spell_keys(region, &table);
    return table;
}

/* A target with no steps of its own stands in the first row. */
AnswerCell answer_table_cell(const AnswerTable *table, int64_t column, int64_t step)
{
    const Answers *answers = table->answers;
    const AnswerColumn *of = &table->columns.items[column];
    if (of->part == ANSWER_LABEL)
        return (AnswerCell){answers_label(answers, of->index, step)};
    if (of->part == ANSWER_STEP)
        return (AnswerCell){NULL, (double)(answers->first_step + step), STEP_DIGITS};
    const Answer *answer = &answers->targets.items[of->index];
    if (of->part == ANSWER_TEXT)
        return (AnswerCell){step == 0 ? answer->text : ""};
    const int64_t element = step * numbers_in_row(answer) + of->element;
    if (element >= answer->number_count)
        return (AnswerCell){NULL, NAN};
    return (AnswerCell){NULL, answer->numbers[element], answer_digits(answer, element)};
}

const char *answers_why_unusable(const Answers *answers, bool was_not_finite)
{
    if (was_not_finite)
        return "the model gave NaN or infinity; look for extreme values";
    return answers->dataset->windowed ? "the window has too few rows, or one that cannot be used"
                                      : "the row has a bad cell, or lacks an input whose fill is drop";
}
