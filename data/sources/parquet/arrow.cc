/* The Parquet module: engine/core/parquet.h on Apache Arrow, which has no interface in C. */
#include <arrow/api.h>
#include <arrow/extension_type.h>
#include <arrow/io/file.h>
#include <arrow/util/float16.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <cmath>
#include <deque>
#include <numeric>

extern "C" {
#include "engine/core/module.h"
#include "engine/core/parquet.h"
}

using arrow::Type;
using std::shared_ptr, std::string, std::unique_ptr, std::vector;

struct ParquetFile {
    arrow::ProxyMemoryPool counted{arrow::system_memory_pool()};
    unique_ptr<arrow::CappedMemoryPool> pool;
    unique_ptr<parquet::arrow::FileReader> reader;
    vector<ParquetColumn> columns;
    std::deque<string> strings;
};

struct ParquetCursor {
    unique_ptr<arrow::RecordBatchReader> reader;
    shared_ptr<arrow::Array> values, codes; /* with codes, the values are a dictionary */
    vector<int32_t> starts;
    std::deque<string> spelt;
};

struct ParquetWriter {
    shared_ptr<arrow::io::FileOutputStream> out;
    unique_ptr<parquet::arrow::FileWriter> file;
    unique_ptr<arrow::RecordBatchBuilder> rows;
    int column = 0;
    int64_t waiting_bytes = 0;
    arrow::Status status;
};

namespace
{

constexpr int64_t MOST_BATCH_ROWS = 8192, BATCH_BYTES = 1 << 20, READ_BYTES = 64 << 10;
constexpr int64_t ROW_GROUP_BYTES = 8 << 20;

/* Arrow both returns failures and throws them. `status` is for those that are not a lack of memory. */
template <typename Step> bool attempt(int status, Error *error, Step step)
{
    arrow::Status outcome;
    try {
        outcome = step();
    } catch (const std::bad_alloc &) {
        outcome = arrow::Status::OutOfMemory("Out of memory");
    } catch (const std::exception &exception) {
        outcome = arrow::Status::Invalid(exception.what());
    }
    if (outcome.ok())
        return true;
    const string &reason = outcome.message();
    const bool lacks_memory = outcome.IsOutOfMemory() || reason.find("Out of memory") != string::npos;
    error->status = lacks_memory ? STATUS_RESOURCE : status;
    snprintf(error->message, sizeof error->message, "%s", reason.substr(0, reason.find('\n')).c_str());
    return false;
}

template <typename Derived, typename Base> const Derived &as(const Base &base)
{
    return static_cast<const Derived &>(base);
}

ParquetType type_of(const arrow::DataType &type)
{
    switch (type.id()) {
    case Type::NA:
    case Type::STRING:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
    case Type::BINARY: /* some writers do not mark their text */
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
        return PARQUET_TEXT;
    case Type::BOOL:
        return PARQUET_BOOLEAN;
    case Type::UINT8:
        return PARQUET_BYTE;
    case Type::INT8:
    case Type::INT16:
    case Type::UINT16:
    case Type::INT32:
        return PARQUET_INT32;
    case Type::UINT32:
    case Type::INT64:
    case Type::UINT64:
        return PARQUET_INT64;
    case Type::HALF_FLOAT:
    case Type::FLOAT:
        return PARQUET_FLOAT;
    case Type::DOUBLE:
        return PARQUET_DOUBLE;
    case Type::DURATION:
        return PARQUET_DURATION;
    case Type::DATE32:
        return PARQUET_DATE;
    case Type::TIME32:
    case Type::TIME64:
        return PARQUET_TIME;
    case Type::TIMESTAMP:
        return PARQUET_TIMESTAMP;
    default:
        return arrow::is_decimal(type.id()) ? PARQUET_DECIMAL : PARQUET_OTHER;
    }
}

/* Adds the leaves under a type, in the file's order. `column` holds what the levels above them say. */
void add_columns(ParquetFile &file, const arrow::DataType &type, const string &name, ParquetColumn column)
{
    auto keep = [&](string text) { return file.strings.emplace_back(std::move(text)).c_str(); };
    if (type.id() == Type::EXTENSION) {
        const auto &extension = as<arrow::ExtensionType>(type);
        if (extension.extension_name() != "arrow.uuid")
            return add_columns(file, *extension.storage_type(), name, column);
    }
    if (type.id() == Type::DICTIONARY) {
        column.is_dictionary = true;
        return add_columns(file, *as<arrow::DictionaryType>(type).value_type(), name, column);
    }
    if (type.id() == Type::MAP)
        column.type_name = "map";
    for (const auto &field : type.fields()) {
        const bool is_list = type.id() != Type::STRUCT;
        ParquetColumn inner = column;
        inner.list_depth += is_list;
        add_columns(file, *field->type(), is_list ? name : name + "." + field->name(), inner);
    }
    if (type.num_fields() > 0)
        return;
    column.name = keep(name);
    column.type = column.type_name               ? PARQUET_OTHER
                  : type.id() == Type::EXTENSION ? PARQUET_TEXT
                                                 : type_of(type);
    column.type_name = column.type_name ? column.type_name : keep(type.name());
    column.zone = keep(type.id() == Type::TIMESTAMP ? as<arrow::TimestampType>(type).timezone() : "");
    file.columns.push_back(column);
}

/* Few enough that a batch of the widest column takes about BATCH_BYTES. */
int64_t batch_rows(const parquet::FileMetaData &metadata)
{
    int64_t widest = 1;
    for (int index = 0; index < metadata.num_row_groups(); index++) {
        const auto group = metadata.RowGroup(index);
        const int64_t rows = std::max<int64_t>(group->num_rows(), 1);
        for (int column = 0; column < group->num_columns(); column++) {
            const auto chunk = group->ColumnChunk(column);
            const int64_t values = std::min(chunk->num_values() / rows, BATCH_BYTES);
            widest = std::max({widest, chunk->total_uncompressed_size() / rows, values * 8});
        }
    }
    return std::clamp<int64_t>(BATCH_BYTES / widest, 1, MOST_BATCH_ROWS);
}

/* Pages are read one at a time, so that memory does not grow with the row groups. */
arrow::Status open_reader(ParquetFile &file, int descriptor)
{
    ARROW_ASSIGN_OR_RAISE(auto bytes, arrow::io::ReadableFile::Open(descriptor, file.pool.get()));
    parquet::ReaderProperties pages(file.pool.get());
    pages.enable_buffered_stream();
    pages.set_buffer_size(READ_BYTES);
    pages.set_page_checksum_verification(true);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(bytes, pages));
    parquet::ArrowReaderProperties arrays(/*use_threads=*/false);
    arrays.set_pre_buffer(false);
    arrays.set_arrow_extensions_enabled(true);
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    arrays.set_batch_size(batch_rows(*builder.raw_reader()->metadata()));
    ARROW_ASSIGN_OR_RAISE(file.reader, builder.memory_pool(file.pool.get())->properties(arrays)->Build());
    shared_ptr<arrow::Schema> schema;
    ARROW_RETURN_NOT_OK(file.reader->GetSchema(&schema));
    for (const auto &field : schema->fields())
        add_columns(file, *field->type(), field->name(), {});
    const auto metadata = file.reader->parquet_reader()->metadata();
    int64_t rows = metadata->num_rows();
    for (int index = 0; rows >= 0 && index < metadata->num_row_groups(); index++)
        rows -= std::max<int64_t>(metadata->RowGroup(index)->num_rows(), 0);
    if (rows != 0 || std::ssize(file.columns) != metadata->num_columns())
        return arrow::Status::Invalid("its footer contradicts itself");
    return arrow::Status::OK();
}

ParquetFile *open_file(int descriptor, int64_t memory_bytes, Error *error)
{
    auto file = std::make_unique<ParquetFile>();
    file->pool = std::make_unique<arrow::CappedMemoryPool>(&file->counted, memory_bytes);
    return attempt(STATUS_DATA, error, [&] { return open_reader(*file, descriptor); }) ? file.release()
                                                                                       : nullptr;
}

ParquetCursor *start(ParquetFile *file, int column, Error *error)
{
    auto cursor = std::make_unique<ParquetCursor>();
    vector<int> groups(file->reader->num_row_groups());
    std::iota(groups.begin(), groups.end(), 0);
    auto step = [&] { return file->reader->GetRecordBatchReader(groups, {column}).Value(&cursor->reader); };
    return attempt(STATUS_DATA, error, step) ? cursor.release() : nullptr;
}

/* Goes down one level of lists, whose common length becomes the next side of the batch's shape. */
template <typename Lists> arrow::Status enter_lists(ParquetCursor &cursor, ParquetBatch &batch)
{
    if (batch.shape.rank == MAX_RANK)
        return arrow::Status::Invalid("lists within too many lists");
    const auto &lists = as<Lists>(*cursor.values);
    vector<int32_t> ends(lists.length() + 1);
    int64_t side = 0;
    for (int64_t i = 0; i < lists.length(); i++) {
        const int64_t length = lists.IsNull(i) ? 0 : lists.value_length(i);
        ends[i + 1] = ends[i] + static_cast<int32_t>(length);
        side = length == 0 || length == side ? side : side == 0 ? length : -1;
    }
    if (batch.shape.rank == 0) {
        cursor.starts.resize(ends.size());
        std::iota(cursor.starts.begin(), cursor.starts.end(), 0);
    }
    for (int32_t &start : cursor.starts)
        start = ends[start];
    batch.starts = cursor.starts.data();
    batch.shape.sizes[batch.shape.rank++] = side;
    return lists.Flatten().Value(&cursor.values);
}

/* A reader of one leaf gives structs of one member. */
arrow::Status enter(ParquetCursor &cursor, ParquetBatch &batch)
{
    const shared_ptr<arrow::Array> outer = cursor.values;
    switch (outer->type_id()) {
    case Type::STRUCT:
        return as<arrow::StructArray>(*outer).GetFlattenedField(0).Value(&cursor.values);
    case Type::LIST:
        return enter_lists<arrow::ListArray>(cursor, batch);
    case Type::LARGE_LIST:
        return enter_lists<arrow::LargeListArray>(cursor, batch);
    case Type::LIST_VIEW:
        return enter_lists<arrow::ListViewArray>(cursor, batch);
    case Type::LARGE_LIST_VIEW:
        return enter_lists<arrow::LargeListViewArray>(cursor, batch);
    case Type::FIXED_SIZE_LIST:
        return enter_lists<arrow::FixedSizeListArray>(cursor, batch);
    case Type::EXTENSION:
        cursor.values = as<arrow::ExtensionArray>(*outer).storage();
        break;
    case Type::DICTIONARY:
        cursor.codes = outer;
        cursor.values = as<arrow::DictionaryArray>(*outer).dictionary();
        return type_of(*cursor.values->type()) == PARQUET_TEXT
                   ? outer->ValidateFull()
                   : arrow::Status::Invalid("a dictionary of numbers");
    default:
        break;
    }
    return arrow::Status::OK();
}

bool next(ParquetCursor *cursor, ParquetBatch *batch, Error *error)
{
    *batch = {};
    cursor->values = cursor->codes = nullptr;
    return attempt(STATUS_DATA, error, [&] {
        ARROW_ASSIGN_OR_RAISE(auto rows, cursor->reader->Next());
        if (!rows)
            return arrow::Status::OK();
        ARROW_RETURN_NOT_OK(rows->Validate());
        batch->rows = rows->num_rows();
        cursor->values = rows->column(0);
        for (shared_ptr<arrow::Array> outer; outer != cursor->values;) {
            outer = cursor->values;
            ARROW_RETURN_NOT_OK(enter(*cursor, *batch));
        }
        return arrow::Status::OK();
    });
}

template <typename Stored, typename Out> void widen(const arrow::Array &values, Out *out)
{
    std::copy_n(values.data()->GetValues<Stored>(1), values.length(), out);
}

template <typename Out> void mark_nulls(const arrow::Array &values, Out null, Out *out)
{
    for (int64_t i = 0, nulls = values.null_count(); nulls > 0 && i < values.length(); i++)
        out[i] = values.IsNull(i) ? null : out[i];
}

int64_t ticks_per_second(arrow::TimeUnit::type unit)
{
    constexpr int64_t ticks[] = {1, 1'000, 1'000'000, 1'000'000'000};
    return ticks[unit];
}

string spell_decimal(const arrow::Array &values, int64_t i)
{
    switch (values.type_id()) {
    case Type::DECIMAL32:
        return as<arrow::Decimal32Array>(values).FormatValue(i);
    case Type::DECIMAL64:
        return as<arrow::Decimal64Array>(values).FormatValue(i);
    case Type::DECIMAL128:
        return as<arrow::Decimal128Array>(values).FormatValue(i);
    default:
        return as<arrow::Decimal256Array>(values).FormatValue(i);
    }
}

/* The nearest double, which Arrow's own conversion can miss. A quotient of two exact doubles is that. */
double decimal_at(const arrow::Array &values, int64_t i)
{
    const auto &type = as<arrow::DecimalType>(*values.type());
    if (type.id() == Type::DECIMAL128 && type.scale() >= 0 && type.scale() <= 15) {
        const arrow::Decimal128 digits(as<arrow::Decimal128Array>(values).GetValue(i));
        if (digits.FitsInPrecision(15))
            return static_cast<double>(static_cast<int64_t>(digits.low_bits())) /
                   static_cast<double>(arrow::Decimal128::GetScaleMultiplier(type.scale()).low_bits());
    }
    return strtod(spell_decimal(values, i).c_str(), nullptr);
}

double unusual_number_at(const arrow::Array &values, int64_t i)
{
    switch (values.type_id()) {
    case Type::BOOL:
        return as<arrow::BooleanArray>(values).Value(i);
    case Type::HALF_FLOAT:
        return arrow::util::Float16::FromBits(as<arrow::HalfFloatArray>(values).Value(i)).ToDouble();
    case Type::DURATION:
        return static_cast<double>(as<arrow::DurationArray>(values).Value(i)) /
               static_cast<double>(ticks_per_second(as<arrow::DurationType>(*values.type()).unit()));
    default:
        return decimal_at(values, i);
    }
}

void numbers(const ParquetCursor *cursor, int64_t first, int64_t count, double *out)
{
    const auto values = cursor->values->Slice(first, count);
    switch (values->type_id()) {
    case Type::INT8:
        widen<int8_t>(*values, out);
        break;
    case Type::UINT8:
        widen<uint8_t>(*values, out);
        break;
    case Type::INT16:
        widen<int16_t>(*values, out);
        break;
    case Type::UINT16:
        widen<uint16_t>(*values, out);
        break;
    case Type::INT32:
        widen<int32_t>(*values, out);
        break;
    case Type::UINT32:
        widen<uint32_t>(*values, out);
        break;
    case Type::INT64:
        widen<int64_t>(*values, out);
        break;
    case Type::UINT64:
        widen<uint64_t>(*values, out);
        break;
    case Type::FLOAT:
        widen<float>(*values, out);
        break;
    case Type::DOUBLE:
        widen<double>(*values, out);
        break;
    default:
        for (int64_t i = 0; i < count; i++)
            out[i] = values->IsNull(i) ? NAN : unusual_number_at(*values, i);
    }
    mark_nulls<double>(*values, NAN, out);
}

void microseconds(const ParquetCursor *cursor, int64_t first, int64_t count, int64_t *out)
{
    const auto values = cursor->values->Slice(first, count);
    const arrow::DataType &type = *values->type();
    type.byte_width() == sizeof(int32_t) ? widen<int32_t>(*values, out) : widen<int64_t>(*values, out);
    const int64_t ticks = type.id() == Type::DATE32 ? 0
                          : type.id() == Type::TIMESTAMP
                              ? ticks_per_second(as<arrow::TimestampType>(type).unit())
                              : ticks_per_second(as<arrow::TimeType>(type).unit());
    const int64_t factor = ticks == 0 ? 86'400'000'000 : 1'000'000 / ticks;
    for (int64_t i = 0; factor != 1 && i < count; i++) {
        if (factor == 0) /* nanoseconds */
            out[i] = out[i] / 1000 - (out[i] % 1000 < 0);
        else if (__builtin_mul_overflow(out[i], factor, &out[i]))
            out[i] = INT64_MAX;
    }
    mark_nulls<int64_t>(*values, PARQUET_NO_TIME, out);
}

string spell_uuid(std::string_view bytes)
{
    string text;
    for (size_t i = 0; i < bytes.size(); i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            text += '-';
        for (int shift : {4, 0})
            text += "0123456789abcdef"[bytes[i] >> shift & 15];
    }
    return text;
}

string spell(const arrow::Array &values, int64_t i)
{
    switch (values.type_id()) {
    case Type::UINT32:
        return std::to_string(as<arrow::UInt32Array>(values).Value(i));
    case Type::INT64:
        return std::to_string(as<arrow::Int64Array>(values).Value(i));
    case Type::UINT64:
        return std::to_string(as<arrow::UInt64Array>(values).Value(i));
    case Type::FIXED_SIZE_BINARY:
        return spell_uuid(as<arrow::FixedSizeBinaryArray>(values).GetView(i));
    default:
        return spell_decimal(values, i);
    }
}

std::string_view text_at(ParquetCursor &cursor, int64_t i)
{
    const arrow::Array &values = *cursor.values;
    switch (values.type_id()) {
    case Type::STRING:
    case Type::BINARY:
        return as<arrow::BinaryArray>(values).GetView(i);
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
        return as<arrow::LargeBinaryArray>(values).GetView(i);
    case Type::STRING_VIEW:
    case Type::BINARY_VIEW:
        return as<arrow::BinaryViewArray>(values).GetView(i);
    default:
        return cursor.spelt.emplace_back(spell(values, i));
    }
}

void texts(ParquetCursor *cursor, int64_t first, int64_t count, ParquetText *out)
{
    const auto *codes = static_cast<const arrow::DictionaryArray *>(cursor->codes.get());
    const arrow::Array &cells = codes ? *cursor->codes : *cursor->values;
    const bool has_nulls = cells.null_count() > 0;
    cursor->spelt.clear();
    for (int64_t i = first; i < first + count; i++) {
        const std::string_view text = has_nulls && cells.IsNull(i)
                                          ? std::string_view()
                                          : text_at(*cursor, codes ? codes->GetValueIndex(i) : i);
        *out++ = {text.data(), std::ssize(text)};
    }
}

ParquetWriter *create(int descriptor, const ParquetColumn *columns, int count, Error *error)
{
    auto writer = std::make_unique<ParquetWriter>();
    arrow::FieldVector fields;
    for (const ParquetColumn *column = columns; column < columns + count; column++)
        fields.push_back(arrow::field(column->name, column->type == PARQUET_TEXT    ? arrow::utf8()
                                                    : column->type == PARQUET_INT64 ? arrow::int64()
                                                                                    : arrow::float64()));
    const auto schema = arrow::schema(fields);
    auto step = [&] {
        arrow::MemoryPool *pool = arrow::system_memory_pool();
        parquet::WriterProperties::Builder properties;
        properties.memory_pool(pool)->compression(arrow::Compression::SNAPPY)->enable_page_checksum();
        ARROW_ASSIGN_OR_RAISE(writer->out, arrow::io::FileOutputStream::Open(descriptor));
        ARROW_ASSIGN_OR_RAISE(writer->rows, arrow::RecordBatchBuilder::Make(schema, pool, 0));
        return parquet::arrow::FileWriter::Open(*schema, pool, writer->out, properties.build())
            .Value(&writer->file);
    };
    return attempt(STATUS_RESOURCE, error, step) ? writer.release() : nullptr;
}

template <typename Builder, typename Value> void put(ParquetWriter *writer, Value value)
{
    writer->status &= writer->rows->GetFieldAs<Builder>(writer->column++)->Append(value);
    writer->waiting_bytes += sizeof(double);
}

void put_text(ParquetWriter *writer, const char *text)
{
    writer->waiting_bytes += text ? strlen(text) : sizeof(double);
    if (text)
        put<arrow::StringBuilder>(writer, std::string_view(text));
    else
        writer->status &= writer->rows->GetField(writer->column++)->AppendNull();
}

bool write_row_group(ParquetWriter *writer, Error *error)
{
    writer->waiting_bytes = 0;
    return attempt(STATUS_RESOURCE, error, [&] {
        ARROW_RETURN_NOT_OK(writer->status);
        ARROW_ASSIGN_OR_RAISE(auto batch, writer->rows->Flush());
        ARROW_ASSIGN_OR_RAISE(auto table, arrow::Table::FromRecordBatches({batch}));
        return writer->file->WriteTable(*table);
    });
}

bool end_row(ParquetWriter *writer, Error *error)
{
    writer->column = 0;
    return writer->waiting_bytes < ROW_GROUP_BYTES || write_row_group(writer, error);
}

bool finish(ParquetWriter *writer, Error *error)
{
    return (writer->waiting_bytes == 0 || write_row_group(writer, error)) &&
           attempt(STATUS_RESOURCE, error, [&] {
               ARROW_RETURN_NOT_OK(writer->file->Close());
               return writer->out->Close();
           });
}

const Parquet functions = {
    open_file,
    [](const ParquetFile *file) { return file->reader->parquet_reader()->metadata()->num_rows(); },
    [](const ParquetFile *file, int i) {
        return i < std::ssize(file->columns) ? &file->columns[i] : nullptr;
    },
    [](ParquetFile *file) { delete file; },
    start,
    next,
    [](ParquetCursor *cursor) { delete cursor; },
    numbers,
    microseconds,
    texts,
    create,
    put_text,
    put<arrow::Int64Builder, int64_t>,
    put<arrow::DoubleBuilder, double>,
    end_row,
    finish,
    [](ParquetWriter *writer) { delete writer; },
};

} // namespace

extern "C" MODULE_EXPORT(parquet, &functions);
