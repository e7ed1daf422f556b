/* The page at /: what the model is, and a form to try it. page.js makes the form work. */
#include "engine/base/tree_lookup.h"
#include "engine/report/html.h"
#include "engine/serve/exchange.h"

enum { MOST_CLASSES_OFFERED = 200, MOST_FIELDS = 200, MOST_COLUMNS_LISTED = 500 };

static const unsigned char script[] = {
#include "serve_page.js.inc"
};

static const unsigned char style[] = {
#include "serve_page.css.inc"
};

bool route_page_script(Exchange *exchange, Error *error)
{
    (void)error;
    exchange->type = "text/javascript; charset=utf-8";
    text_append_bytes(&exchange->reply, (const char *)script, sizeof script);
    return true;
}

bool route_page_style(Exchange *exchange, Error *error)
{
    (void)error;
    exchange->type = "text/css; charset=utf-8";
    text_append_bytes(&exchange->reply, (const char *)style, sizeof style);
    return true;
}

static void start_page(Exchange *exchange)
{
    exchange->type = "text/html; charset=utf-8";
    text_clear(&exchange->reply);
    html_format(
        &exchange->reply,
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"><title>trainer serve</title>"
        "<link rel=\"icon\" href=\"data:,\"><link rel=\"stylesheet\" href=\"page.css\">"
        "<script src=\"page.js\" defer></script></head>\n<body><main>\n");
}

void page_write_locked(Exchange *exchange)
{
    start_page(exchange);
    html_format(&exchange->reply,
                "<h1>trainer serve</h1><form id=\"unlock\" class=\"card\"><label>This server needs its token"
                "<input type=\"password\" autocomplete=\"off\" required></label><button>Open</button></form>"
                "<div id=\"result\" aria-live=\"polite\"></div></main></body></html>\n");
}

/* A name goes as JSON, so that the script gets it back exactly, whatever it holds. */
static void write_field(Text *page, const InputColumn *column, int index)
{
    Text name = {0};
    json_append_string(&name, column->name);
    const bool is_long = column->kind == INPUT_ARRAY || text_equal(column->encoder, "text");
    html_format(page, "<label>%s<%s data-column=\"%.100000s\"", column->name, is_long ? "textarea" : "input",
                name.bytes);
    text_free(&name);
    if (column->kind == INPUT_ARRAY)
        html_format(page, " data-array placeholder=\"numbers, in the shape %s\"",
                    format_shape(column->shape).text);
    else if (column->kind == INPUT_NUMBER)
        html_format(page, " type=\"number\" step=\"any\"");
    else if (column->kind == INPUT_FILES)
        html_format(page, " type=\"file\" required%s",
                    text_equal(column->encoder, "frames") ? " multiple" : "");
    else if (column->classes.count > 0)
        html_format(page, " list=\"classes-%d\"", index);
    text_append(page, is_long ? "></textarea></label>\n" : "></label>\n");
    if (column->classes.count == 0)
        return;
    html_format(page, "<datalist id=\"classes-%d\">", index);
    for (int64_t i = 0; i < min64(column->classes.count, MOST_CLASSES_OFFERED); i++)
        html_format(page, "<option value=\"%s\"></option>", column->classes.items[i]);
    html_format(page, "</datalist>\n");
}

static void write_csv_field(Text *page, const RowReader *reader)
{
    CsvWriter header = {.delimiter = ',', .verbatim = true};
    for (int64_t i = 0; i < reader->columns.count; i++)
        csv_put_text(&header, reader->columns.items[i].name);
    html_format(
        page,
        "<label class=\"whole\">%s, as CSV<textarea id=\"csv\" rows=\"10\">%.1000000s\n</textarea></label>"
        "<label>or a file of it<input id=\"csv-file\" type=\"file\"></label>\n",
        reader->windowed ? "The history of each series" : "Rows", text_string(&header.pending));
    text_free(&header.pending);
}

static void write_form(Text *page, const RowReader *reader)
{
    html_format(page, "<h2>Try it</h2><form id=\"try\" class=\"card\"><div class=\"fields\">\n");
    if (reader->windowed || reader->columns.count > MOST_FIELDS)
        write_csv_field(page, reader);
    else
        for (int i = 0; i < reader->columns.count; i++)
            write_field(page, &reader->columns.items[i], i);
    html_format(page,
                "</div><button>Predict</button></form><div id=\"result\" aria-live=\"polite\"></div>\n");
}

static void write_columns(Text *page, const Tree *description)
{
    if (tree_count(description) == 0)
        return;
    html_format(page, "<h2>Columns</h2><div class=\"card scroll\"><table>"
                      "<tr><th>Column</th><th>Role</th><th>Type</th><th>In training</th></tr>\n");
    for (int64_t i = 0; i < min64(tree_count(description), MOST_COLUMNS_LISTED); i++) {
        const Tree *column = tree_item(description, i);
        html_format(page, "<tr><td>%s</td><td>%s</td><td>%s</td><td>%s</td></tr>\n", column->key,
                    tree_text_at(column, "role", ""), tree_text_at(column, "type", ""),
                    tree_text_at(column, "detail", ""));
    }
    html_format(page, "</table></div>\n");
}

static void write_scores(Text *page, const Tree *metrics)
{
    if (tree_count(metrics) == 0)
        return;
    html_format(page, "<h2>Scores</h2><dl class=\"card\">");
    for (int64_t i = 0; i < tree_count(metrics); i++) {
        double value;
        if (tree_number(tree_item(metrics, i), &value))
            html_format(page, "<div><dt>%s</dt><dd>%.4g</dd></div>", tree_item(metrics, i)->key, value);
    }
    html_format(page, "</dl>\n");
}

bool route_page(Exchange *exchange, Error *error)
{
    (void)error;
    const ServedModel *model = exchange->model;
    const Schema *schema = &model->file->schema;
    const char *name = exchange->service->name;
    Text *page = &exchange->reply;
    start_page(exchange);
    html_format(page, "<h1>%s <small>%s</small></h1><p class=\"dim\">%s", name, model->id.text,
                model->reader->windowed ? "Forecasts" : "Predicts");
    for (int64_t i = schema->input_count; i < schema->fields.count; i++)
        html_format(page, "%s <b>%s</b>", i > schema->input_count ? "," : "", schema->fields.items[i].name);
    if (model->members.count > 1)
        html_format(page, ", by the mean of %d members", (int)model->members.count);
    html_format(page, ".</p>\n");
    write_form(page, model->reader);
    write_columns(page, model->file->notes.description);
    write_scores(page, model->file->notes.metrics);
    html_format(page,
                "<footer>POST to <code>/predict</code>, <code>/v2/models/%s/infer</code> or "
                "<code>/invocations</code>. "
                "Prometheus reads <code>/metrics</code>.</footer></main></body></html>\n",
                name);
    return true;
}
