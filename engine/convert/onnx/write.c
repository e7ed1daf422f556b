/* Streams ONNX models to their files, with the weights in a second file where they are too large for one. */
#include "engine/convert/onnx/write.h"

#include <string.h>

#include "engine/config/json.h"
#include "engine/store/atomic_file.h"

enum { IR_VERSION = 8, RAW_IR_VERSION = 9 };
enum { DATA_ALIGNMENT = 4096, SMALLEST_EXTERNAL = 1024, BUFFER_BYTES = 1 << 16 };

/* Protobuf's limit is 2^31 - 1, and a runtime that optimises the model adds a little to it. */
#define LARGEST_MESSAGE (2 * GIB - 16 * MIB)

typedef struct {
    ProtobufCBuffer buffer;
    const char *path;
    AtomicFile file;
    Text pending;
    int64_t bytes;
    Error *error;
    bool failed;
} Sink;

typedef struct {
    Region *region;
    const ExportRequest *request;
    Sink sinks[2 * MAX_GRAPHS]; /* a model's data comes before the model */
    int count;
    Error *error;
} Writing;

static void write_through(Sink *sink, const void *bytes, size_t count)
{
    sink->failed = sink->failed || !atomic_file_write(&sink->file, bytes, count, sink->error);
}

static bool flush(Sink *sink)
{
    write_through(sink, sink->pending.bytes, sink->pending.length);
    text_clear(&sink->pending);
    return !sink->failed;
}

static void append(ProtobufCBuffer *buffer, size_t count, const uint8_t *bytes)
{
    Sink *sink = (Sink *)buffer;
    if (sink->pending.length + count > BUFFER_BYTES)
        flush(sink);
    if (count > BUFFER_BYTES)
        write_through(sink, bytes, count);
    else
        text_append_bytes(&sink->pending, (const char *)bytes, count);
    sink->bytes += (int64_t)count;
}

static Sink *open_sink(Writing *writing, const char *path)
{
    const ExportRequest *request = writing->request;
    if (request->may_write && !request->may_write(request->context, path, writing->error))
        return NULL;
    Sink *sink = &writing->sinks[writing->count++];
    *sink = (Sink){{append}, path, .error = writing->error};
    return atomic_file_begin(&sink->file, path, writing->error) ? sink : NULL;
}

static Onnx__StringStringEntryProto *new_entry(Region *region, const char *key, const char *value)
{
    Onnx__StringStringEntryProto *entry = NEW(region, Onnx__StringStringEntryProto);
    onnx__string_string_entry_proto__init(entry);
    entry->key = (char *)key;
    entry->value = region_text(region, value);
    return entry;
}

static void move_to_sink(Region *region, Onnx__TensorProto *tensor, Sink *sink)
{
    static const uint8_t zeros[DATA_ALIGNMENT];
    append(&sink->buffer, (size_t)(round_up(sink->bytes, DATA_ALIGNMENT) - sink->bytes), zeros);
    Onnx__StringStringEntryProto *entries[] = {
        new_entry(region, "location", basename(sink->path)),
        new_entry(region, "offset", region_format(region, "%" PRId64, sink->bytes)),
        new_entry(region, "length", region_format(region, "%zu", tensor->raw_data.len)),
    };
    append(&sink->buffer, tensor->raw_data.len, tensor->raw_data.data);
    tensor->has_raw_data = false;
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->n_external_data = COUNT_OF(entries);
    tensor->external_data = region_copy(region, entries, sizeof entries);
}

static bool write_data(Writing *writing, const GraphFile *file)
{
    Sink *sink = open_sink(writing, region_format(writing->region, "%s.data", file->path));
    for (int64_t i = 0; sink && i < file->graph->constants.count; i++)
        if (file->graph->constants.items[i]->raw_data.len >= SMALLEST_EXTERNAL)
            move_to_sink(writing->region, file->graph->constants.items[i], sink);
    return sink && flush(sink);
}

static void set_metadata(Region *region, Onnx__ModelProto *model, const Tree *metadata)
{
    model->n_metadata_props = (size_t)tree_count(metadata);
    model->metadata_props = NEW_ARRAY(region, Onnx__StringStringEntryProto *, tree_count(metadata));
    for (int64_t i = 0; i < tree_count(metadata); i++) {
        Text json = {0};
        json_write(tree_item(metadata, i), JSON_ONE_LINE, &json);
        model->metadata_props[i] = new_entry(region, tree_item(metadata, i)->key, text_string(&json));
        text_free(&json);
    }
}

static Onnx__GraphProto graph_message(const GraphFile *file)
{
    const OnnxGraph *graph = file->graph;
    Onnx__GraphProto message = ONNX__GRAPH_PROTO__INIT;
    message.name = (char *)file->name;
    message.node = graph->nodes.items;
    message.n_node = (size_t)graph->nodes.count;
    message.initializer = graph->constants.items;
    message.n_initializer = (size_t)graph->constants.count;
    message.input = graph->inputs.items;
    message.n_input = (size_t)graph->inputs.count;
    message.output = graph->outputs.items;
    message.n_output = (size_t)graph->outputs.count;
    return message;
}

static bool is_too_large(const OnnxGraph *graph, const Onnx__ModelProto *model)
{
    int64_t bytes = 0; /* summed here too, because protobuf-c works out some lengths in 32 bits */
    for (int64_t i = 0; i < graph->constants.count; i++)
        bytes += (int64_t)graph->constants.items[i]->raw_data.len;
    return bytes > LARGEST_MESSAGE || onnx__model_proto__get_packed_size(model) > LARGEST_MESSAGE;
}

static Onnx__OperatorSetIdProto operator_set(const char *domain, int64_t version)
{
    Onnx__OperatorSetIdProto set = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    set.domain = (char *)domain;
    set.has_version = true;
    set.version = version;
    return set;
}

static bool write_model(Writing *writing, const GraphFile *file, const Tree *metadata)
{
    if (file->graph->shortage.status) {
        *writing->error = file->graph->shortage;
        return false;
    }
    Onnx__GraphProto graph = graph_message(file);
    const bool raw = writing->request->raw;
    Onnx__OperatorSetIdProto operators = operator_set("", onnx_opset(writing->request)),
                             ml_operators = operator_set(ONNX_ML_DOMAIN, ONNX_ML_OPSET),
                             *imports[] = {&operators, &ml_operators};
    Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
    model.has_ir_version = true;
    model.ir_version = raw ? RAW_IR_VERSION : IR_VERSION;
    model.opset_import = imports;
    model.n_opset_import = raw ? 2 : 1;
    model.producer_name = "trainer";
    model.producer_version = TRAINER_VERSION;
    model.graph = &graph;
    set_metadata(writing->region, &model, metadata);
    if (writing->request->external_data || is_too_large(file->graph, &model))
        TRY(write_data(writing, file));
    Sink *sink = open_sink(writing, file->path);
    if (sink)
        onnx__model_proto__pack_to_buffer(&model, &sink->buffer);
    return sink && flush(sink);
}

bool onnx_write(Region *region, const GraphFile *graphs, int count, const Tree *metadata,
                const ExportRequest *request, ExportedFiles *written, Error *error)
{
    Writing writing = {region, request, .error = error};
    bool done = true;
    for (int i = 0; done && i < count; i++)
        done = write_model(&writing, &graphs[i], metadata);
    for (Sink *sink = writing.sinks; sink < writing.sinks + writing.count; sink++) {
        done = done && atomic_file_commit(&sink->file, error);
        if (done)
            APPEND(region, *written, (ExportedFile){sink->path, sink->bytes});
        atomic_file_abandon(&sink->file);
        text_free(&sink->pending);
    }
    return done;
}
