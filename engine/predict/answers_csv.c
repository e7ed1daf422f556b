/* Writes answers as CSV: a row an example, or for windows a row a window and step. */
#include "engine/predict/answers.h"

typedef struct {
    AnswerWriter writer;
    const Answers *answers;
    CsvWriter csv;
    Reporter *reporter;
    int64_t steps; /* rows an example */
} Writer;

static int64_t numbers_in_row(const Answer *answer)
{
    return answer->shape.rank == 0 ? 0 : shape_count(answer->shape) / max64(1, answer->steps);
}

static void name_number(Text *out, const Answer *answer, int64_t element)
{
    if (answer->has_text)
        text_format(out, "%s.%s", answer->name, answer->names.items[element]);
    else if (answer->names.count > 1 && answer->names.count == numbers_in_row(answer))
        text_append(out, answer->names.items[element]);
    else
        csv_name_element(out, answer->name, answer->steps ? SHAPE(numbers_in_row(answer)) : answer->shape,
                         element);
}

static bool write_header(Writer *writer, Error *error)
{
    const Answers *answers = writer->answers;
    for (int64_t i = 0; i < answers->label_names.count; i++) {
        csv_put_text(&writer->csv, answers->label_names.items[i]);
        if (i + 1 == answers->window_labels)
            csv_put_text(&writer->csv, "step");
    }
    Text name = {0};
    for (int64_t i = 0; i < answers->targets.count; i++) {
        const Answer *answer = &answers->targets.items[i];
        if (answer->has_text)
            csv_put_text(&writer->csv, answer->name);
        for (int64_t element = 0; element < numbers_in_row(answer); element++) {
            text_clear(&name);
            name_number(&name, answer, element);
            csv_put_text(&writer->csv, text_string(&name));
        }
    }
    text_free(&name);
    return csv_end_row(&writer->csv, error);
}

/* A target with no steps of its own stands in the first row. */
static void put_answer(CsvWriter *csv, const Answer *answer, int64_t step)
{
    if (answer->has_text)
        csv_put_text(csv, step == 0 ? answer->text : "");
    int64_t count = numbers_in_row(answer);
    for (int64_t element = step * count; element < (step + 1) * count; element++) {
        if (element < answer->number_count && !isnan(answer->numbers[element]))
            csv_put_number(csv, answer->numbers[element], answer_digits(answer, element));
        else
            csv_put_text(csv, "");
    }
}

static bool write_rows(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    const Answers *answers = writer->answers;
    for (int64_t step = 0; step < writer->steps; step++) {
        for (int64_t i = 0; i < answers->label_names.count; i++) {
            csv_put_text(&writer->csv, answers_label(answers, i, step));
            if (i + 1 == answers->window_labels)
                csv_put_integer(&writer->csv, answers->first_step + step);
        }
        for (int64_t i = 0; i < answers->targets.count; i++)
            put_answer(&writer->csv, &answers->targets.items[i], step);
        TRY(csv_end_row(&writer->csv, error));
    }
    return true;
}

static bool finish(AnswerWriter *self, Error *error)
{
    Writer *writer = (Writer *)self;
    TRY(csv_flush(&writer->csv, error));
    if (writer->csv.guarded)
        report_warning(writer->reporter,
                       "text that a spreadsheet would run as a formula got a leading apostrophe (%s %s); "
                       "--verbatim leaves it as it is",
                       format_count(writer->csv.guarded).text, writer->csv.guarded == 1 ? "cell" : "cells");
    return true;
}

static void close_writer(AnswerWriter *self)
{
    text_free(&((Writer *)self)->csv.pending);
}

AnswerWriter *answers_to_csv(const Answers *answers, CsvWriter csv, Reporter *reporter, Error *error)
{
    Writer *writer = NEW(answers->region, Writer);
    *writer = (Writer){{write_rows, finish, close_writer}, answers, csv, reporter, .steps = 1};
    for (int64_t i = 0; i < answers->targets.count; i++)
        writer->steps = max64(writer->steps, answers->targets.items[i].steps);
    if (write_header(writer, error))
        return &writer->writer;
    close_writer(&writer->writer);
    return NULL;
}
