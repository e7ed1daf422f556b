/* The `window` of a starter config, and the inputs that come of its dates. */
#include <strings.h>

#include "cmd/init/starter.h"

static const double DAY = 86400, TRAINING_SHARE = 0.8;

const char *calendar_parts(const Survey *survey, const Profile *column)
{
    const double days = (column->most - column->least) / DAY;
    const bool hourly = column->has_clock && (days >= 4 || column->most < DAY);
    /* A table's dates may lie further apart than a daily series', but not a month. */
    const bool are_days = survey->is_table ? __builtin_popcount(column->weekdays) > 1 &&
                                                 days < 25 * (double)(column->distinct - 1)
                                           : days < 3 * (double)column->distinct;
    const bool weekly = days >= 8 * 7 && are_days;
    const bool yearly = days >= 2 * 365;
    static const char *const lists[] = {NULL,    "hour",        "weekday",        "weekday, hour",
                                        "month", "month, hour", "month, weekday", "month, weekday, hour"};
    return lists[hourly + 2 * weekly + 4 * yearly];
}

static const char *unused_name(Region *region, const Survey *survey, const char *name)
{
    for (int64_t i = 0; i < survey->columns.count; i++)
        if (strcasecmp(survey->columns.items[i].name, name) == 0)
            return unused_name(region, survey, region_format(region, "%s_", name));
    return name;
}

const char *calendar_input(Region *region, const Survey *survey)
{
    const Profile *first = survey->order.count ? survey->order.items[0] : NULL;
    const bool useful = survey->forecasts
                            ? forecast_calendar_parts(region, &survey->cadence) != NULL
                            : first && first->content == CONTENT_DATE && calendar_parts(survey, first);
    return useful ? unused_name(region, survey, "calendar") : NULL;
}

/* A lone name, or a list. */
static const char *keys_text(Page *page, ProfileList keys)
{
    const char *text = page_text(page, keys.items[0]->name);
    for (int64_t i = 1; i < keys.count; i++)
        text = region_format(page->region, "%s, %s", text, page_text(page, keys.items[i]->name));
    return keys.count == 1 ? text : region_format(page->region, "[%s]", text);
}

/* Keys are inputs only where `input` names them. */
static void write_inputs(Starter *starter)
{
    Region *region = starter->page.region;
    const Survey *survey = starter->survey;
    bool has_key = false;
    for (int64_t i = 0; i < survey->order.count; i++)
        has_key |= survey->order.items[i]->arranges_too && survey_is_input(survey, survey->order.items[i]);
    if (!has_key)
        return;
    TextList names = starter->branches.items[0].names;
    const char *calendar = calendar_input(region, survey);
    if (calendar)
        APPEND(region, names, calendar);
    page_names(&starter->page, "  input: ", names);
    starter->names_inputs = true;
}

void starter_write_window_keys(Starter *starter, int64_t length, int64_t horizon)
{
    Page *page = &starter->page;
    const Survey *survey = starter->survey;
    page_line(page, survey->order.count ? NULL : "rows are taken in the file's order; order_by sorts them",
              "  window:");
    page_line(page, "the rows that the model sees", "    length: %" PRId64, length);
    page_line(page, "the rows that it forecasts", "    horizon: %" PRId64, horizon);
    if (survey->order.count > 0)
        page_line(page, NULL, "    order_by: %s", keys_text(page, survey->order));
    if (survey->series.count > 0)
        page_line(page, region_format(page->region, "%s series", format_count(survey->series_count).text),
                  "    series: %s", keys_text(page, survey->series));
}

void starter_write_window(Starter *starter)
{
    const Survey *survey = starter->survey;
    const int64_t length = starter->window_length;
    starter_write_window_keys(starter, length, 1);
    if (survey->series.count > 0 &&
        TRAINING_SHARE * (double)survey->rows < (double)(survey->series_count * (length + 2)))
        page_line(&starter->page, "the series are short, so windows may start before them", "    pad: true");
    write_inputs(starter);
}
