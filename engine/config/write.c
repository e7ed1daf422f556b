/* Writes value trees as YAML, laid out as a person would. */
#include <string.h>
#include <yaml.h>

#include "engine/base/utf8.h"
#include "engine/config/config.h"
#include "engine/config/scalar.h"

enum { LONGEST_INLINE = 80, LINE_WIDTH = 110 };

static int append_output(void *out, unsigned char *bytes, size_t length)
{
    text_append_bytes(out, (const char *)bytes, length);
    return 1;
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, bool is_text)
{
    Text valid = {0}, escaped = {0};
    utf8_append_valid(&valid, text);
    scalar_escape(text_string(&valid), &escaped);
    bool quoted = (is_text && scalar_needs_quotes(text)) || strchr(text, '\n');
    yaml_event_t event;
    if (yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text_string(&escaped),
                                     (int)escaped.length, true, true,
                                     quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE))
        yaml_emitter_emit(emitter, &event);
    text_free(&valid);
    text_free(&escaped);
}

static size_t inline_width(const Tree *tree)
{
    size_t width = tree->kind == TREE_SCALAR ? strlen(tree->text) : 0;
    for (int64_t i = 0; i < tree_count(tree); i++) {
        const Tree *child = tree_item(tree, i);
        width += inline_width(child) + 2 + (tree->kind == TREE_MAP ? strlen(child->key) + 2 : 0);
    }
    return width;
}

/* Short collections of scalars go on one line, but sections and the layers of a list never do. */
static bool fits_inline(const Tree *tree, int depth)
{
    for (int64_t i = 0; i < tree_count(tree); i++)
        if (tree_is(tree_item(tree, i), TREE_MAP))
            return false;
    return depth >= 2 && inline_width(tree) <= LONGEST_INLINE;
}

static void emit_tree(yaml_emitter_t *emitter, const Tree *tree, int depth)
{
    if (!tree_is(tree, TREE_MAP) && !tree_is(tree, TREE_LIST)) {
        emit_scalar(emitter, tree_text(tree) ? tree->text : "null", tree_text(tree) && tree->quoted);
        return;
    }
    bool map = tree->kind == TREE_MAP, flow = fits_inline(tree, depth);
    yaml_event_t event;
    if (map)
        yaml_mapping_start_event_initialize(&event, NULL, NULL, true,
                                            flow ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE);
    else
        yaml_sequence_start_event_initialize(&event, NULL, NULL, true,
                                             flow ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);
    yaml_emitter_emit(emitter, &event);
    for (int64_t i = 0; i < tree_count(tree); i++) {
        if (map)
            emit_scalar(emitter, tree_item(tree, i)->key, true);
        emit_tree(emitter, tree_item(tree, i), depth + 1);
    }
    (map ? yaml_mapping_end_event_initialize : yaml_sequence_end_event_initialize)(&event);
    yaml_emitter_emit(emitter, &event);
}

void config_write(const Tree *tree, Text *out)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    if (!yaml_emitter_initialize(&emitter))
        return;
    yaml_emitter_set_output(&emitter, append_output, out);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, LINE_WIDTH);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true);
    yaml_emitter_emit(&emitter, &event);
    emit_tree(&emitter, tree, 0);
    yaml_document_end_event_initialize(&event, true);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
}
