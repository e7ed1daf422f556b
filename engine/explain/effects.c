/* Partial dependence: gives a sample of rows one value of a column after another, and takes the mean answers.
 */
#include <stdlib.h>

#include "engine/base/quantiles.h"
#include "engine/explain/importance.h"

typedef struct {
    Mixing mixing;
    const Explainer *explainer;
    int64_t column, rows;
    int64_t (*donors)[MOST_LEVELS]; /* by member, then point */
    Effect effect;
    int64_t first_class, classes;
} Sweep;

/* Neither an amount nor a class if the member does not read the column as one. */
static ColumnValue value_in(const Mixer *mixer, int64_t column, int64_t row)
{
    const ColumnSpans spans = mixer->spans[column];
    for (const ColumnSpan *span = spans.items; span && span < spans.items + spans.count; span++) {
        const Field *field = &mixer->rows.schema->fields.items[span->field];
        if (span->value && field->type == TYPE_F32)
            return span->value(span->feature,
                               (const float *)(mixer->rows.fields[span->field] + row * field_bytes(field)) +
                                   span->first);
    }
    return (ColumnValue){NAN};
}

/* Points spread evenly over the ranks, without the outermost rows. */
static void choose_amounts(Region *region, const Mixer *mixer, Sweep *sweep)
{
    double *sorted = allocate((size_t)mixer->rows.count * sizeof *sorted);
    int64_t count = 0;
    for (int64_t row = 0; row < mixer->rows.count; row++) {
        sorted[count] = value_in(mixer, sweep->column, row).amount;
        count += !isnan(sorted[count]);
    }
    numbers_sort(sorted, count);
    for (int64_t i = 0; count > 0 && i < MOST_LEVELS; i++) {
        const double amount =
            sorted[(int64_t)((double)count * (0.01 + 0.98 * (double)i / (MOST_LEVELS - 1)))];
        if (i == 0 || amount > sweep->effect.points.items[sweep->effect.points.count - 1].value.amount)
            APPEND(region, sweep->effect.points, (EffectPoint){{amount}});
    }
    free(sorted);
}

static void choose_classes(Region *region, const Mixer *mixer, Sweep *sweep)
{
    Region scratch = {0};
    TextList names = {0};
    IntegerList counts = {0};
    for (int64_t row = 0; row < mixer->rows.count; row++) {
        const char *name = value_in(mixer, sweep->column, row).class_name;
        int64_t i = 0;
        while (i < names.count && names.items[i] != name)
            i++;
        if (i == names.count) {
            APPEND(&scratch, names, name);
            APPEND(&scratch, counts, 0);
        }
        counts.items[i] += name != NULL;
    }
    while (counts.count > 0 && sweep->effect.points.count < MOST_LEVELS) {
        int64_t commonest = 0;
        for (int64_t i = 1; i < counts.count; i++)
            commonest = counts.items[i] > counts.items[commonest] ? i : commonest;
        if (counts.items[commonest] == 0)
            break;
        APPEND(region, sweep->effect.points,
               (EffectPoint){{NAN, region_text(region, names.items[commonest])}});
        counts.items[commonest] = 0;
    }
    region_free(&scratch);
}

/* The row with this class, or with the nearest amount; -1 if there is none. */
static int64_t find_donor(const Mixer *mixer, int64_t column, ColumnValue wanted)
{
    int64_t donor = -1;
    double least = INFINITY;
    for (int64_t row = 0; row < mixer->rows.count && least > 0; row++) {
        const ColumnValue value = value_in(mixer, column, row);
        const double distance = !wanted.class_name ? fabs(value.amount - wanted.amount)
                                : text_equal(value.class_name, wanted.class_name) ? 0
                                                                                  : INFINITY;
        donor = distance < least ? row : donor;
        least = fmin(least, distance);
    }
    return donor;
}

/* Keeps the points for which every member has a donor. */
static void find_donors(Sweep *sweep)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < sweep->effect.points.count; i++) {
        bool found = true;
        for (int64_t m = 0; m < sweep->explainer->views.count; m++) {
            sweep->donors[m][kept] =
                find_donor(&sweep->explainer->mixers[m], sweep->column, sweep->effect.points.items[i].value);
            found &= sweep->donors[m][kept] >= 0;
        }
        sweep->effect.points.items[kept] = sweep->effect.points.items[i];
        kept += found;
    }
    sweep->effect.points.count = kept;
}

static Mix mix_point(const Mixing *self, int64_t member, int64_t example)
{
    const Sweep *sweep = (const Sweep *)self;
    const int64_t row = example % sweep->rows * sweep->explainer->mixers[member].rows.count / sweep->rows;
    return (Mix){row, sweep->donors[member][example / sweep->rows], &sweep->column, 1};
}

static bool add_answers(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    const Sweep *sweep = context;
    for (int64_t i = 0; i < outcome->count; i++)
        for (int64_t c = 0; c < sweep->classes; c++)
            sweep->effect.points.items[outcome->examples[i] / sweep->rows].answers[c] +=
                explainer_answer(sweep->explainer->model, outcome, i, sweep->first_class + c) /
                (double)sweep->rows;
    return true;
}

bool explanation_add_effects(Region *region, Explainer *explainer, int64_t rows, Explanation *explanation,
                             Error *error)
{
    const TextList classes = explainer->model->objectives.items[0].target->classes;
    const int64_t first_class = classes.count == 2;
    for (int64_t c = first_class; c < min64(classes.count, MOST_EFFECT_CLASSES); c++)
        APPEND(region, explanation->classes, region_text(region, classes.items[c]));
    int64_t donors[MAX_FOLDS][MOST_LEVELS];
    for (int64_t i = 0; i < explanation->importances.count && explanation->effects.count < MOST_EFFECTS;
         i++) {
        const Importance *importance = &explanation->importances.items[i];
        Sweep sweep = {{mix_point},
                       explainer,
                       importance->index,
                       rows,
                       donors,
                       {importance->column},
                       first_class,
                       max64(1, explanation->classes.count)};
        choose_amounts(region, explainer->mixers, &sweep);
        if (sweep.effect.points.count == 0)
            choose_classes(region, explainer->mixers, &sweep);
        find_donors(&sweep);
        if (sweep.effect.points.count < 2)
            continue;
        explainer_prepare_pass(explainer, &sweep.mixing, sweep.effect.points.count * rows);
        TRY(predictor_predict(explainer->predictor, SPLIT_TEST, add_answers, &sweep, error));
        APPEND(region, explanation->effects, sweep.effect);
    }
    return true;
}
