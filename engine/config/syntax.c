/* Explains YAML syntax errors. */
#include "engine/config/syntax.h"

#include <string.h>

#include "engine/base/text.h"

Place syntax_place(Place origin, yaml_mark_t mark)
{
    if (origin.line) {
        origin.line = (int)mark.line + 1;
        origin.column = (int)mark.column + 1;
    }
    return origin;
}

/* For a byte that cannot be decoded, libyaml gives only an offset. */
static yaml_mark_t mark_at_offset(const char *text, size_t offset)
{
    yaml_mark_t mark = {0};
    for (; mark.index < offset; mark.index++) {
        mark.line += text[mark.index] == '\n';
        mark.column = text[mark.index] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

static bool line_contains(const char *text, size_t line, const char *part)
{
    for (; line > 0 && *text; text++)
        line -= *text == '\n';
    return memmem(text, strcspn(text, "\n"), part, strlen(part)) != NULL;
}

static const char *advice_for(const yaml_parser_t *parser, const char *text)
{
    static const struct {
        const char *problem, *line, *advice; /* parts of libyaml's words, and of the line at fault */
    } table[] = {
        {"", "\t", "indent with spaces, not tabs"},
        {"", "\u00a0", "this line has a no-break space, as text copied from a web page does; retype it"},
        {"", "```", "this line is Markdown; remove it"},
        {"expected ','", "${", "inside brackets or braces, put quotes around a ${VARIABLE}"},
        {"expected ','", "", "a comma or a closing bracket is missing"},
        {"mapping values are not allowed", "", "check the indentation, and quote text that holds ': '"},
        {"expected ':'", "", "a key needs a colon and a space after it"},
        {"expected key", "", "check the indentation"},
        {"expected '-'", "", "check the indentation"},
        {"sequence entries are not allowed", "", "start the list on a line of its own, or quote a lone '-'"},
        {"escape", "", "use single quotes around text that holds a backslash"},
        {"end of stream", "", "a closing quote is missing"},
        {"alphabetic or numeric", "", "put quotes around a value that starts with * or &"},
        {"cannot start any token", "", "put quotes around this value"},
        {"node content", "", "a value is missing here, or needs quotes"},
    };
    for (int64_t i = 0; i < COUNT_OF(table); i++)
        if (strstr(parser->problem, table[i].problem) &&
            line_contains(text, parser->problem_mark.line, table[i].line))
            return table[i].advice;
    return NULL;
}

void syntax_explain(const yaml_parser_t *parser, const char *text, Place origin, Error *error)
{
    if (parser->error == YAML_MEMORY_ERROR) {
        error_set(error, STATUS_RESOURCE, "not enough memory to read %s", origin.file);
        return;
    }
    if (parser->error == YAML_READER_ERROR) {
        error_set_at(error, syntax_place(origin, mark_at_offset(text, parser->problem_offset)),
                     "this is not YAML text (%s); a config is saved as UTF-8", parser->problem);
        return;
    }
    /* What was left open is found only further down; the place to mend is where it began. */
    bool left_open = strstr(parser->problem, "expected ','") || strstr(parser->problem, "expected ':'") ||
                     strstr(parser->problem, "end of stream");
    bool began_above = parser->context && parser->context_mark.line < parser->problem_mark.line;
    yaml_mark_t mark = left_open && began_above ? parser->context_mark : parser->problem_mark;
    const char *advice = advice_for(parser, text);
    error_set_at(error, syntax_place(origin, mark), "bad YAML: %s%s%s", parser->problem, advice ? "; " : "",
                 advice ? advice : "");
}
