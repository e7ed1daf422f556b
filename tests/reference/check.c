/* Runs one case on each subject through the Backend contract, and judges every byte of its buffers. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tests/reference/trial.h"

enum { MAX_OPS = 2, MAX_BUFFERS = 32, WORKSPACE_GUARD = 256, WORKSPACE_JUNK = 0xff /* NaN in any float */ };

/* A buffer or workspace as bytes: before the op, and as this subject and the one before it left it. */
typedef struct {
    int64_t bytes;
    uint8_t *before, *after, *earlier;
    char *device;
} Image;

typedef struct {
    Trial *trial;
    Backend *backend;
    Op ops[MAX_OPS];
    int op_count;
    Image images[MAX_BUFFERS]; /* the trial's buffers, then the workspaces */
    int image_count;
    Error error;
} Attempt;

static void encode(ElementType type, double value, uint8_t *bytes)
{
    uint32_t bits = type == TYPE_F32    ? float_bits((float)value)
                    : type == TYPE_BF16 ? float_bits((float)value) >> 16
                                        : (uint32_t)(int32_t)value;
    FOR_EACH (i, element_bytes(type))
        bytes[i] = (uint8_t)(bits >> 8 * i);
}

static double decode(ElementType type, const uint8_t *bytes)
{
    switch (type) {
    case TYPE_F32:
        return *(const float *)bytes;
    case TYPE_BF16:
        return float_from_bits((uint32_t) * (const uint16_t *)bytes << 16);
    case TYPE_I32:
        return *(const int32_t *)bytes;
    default:
        return type == TYPE_I8 ? (int8_t)*bytes : *bytes;
    }
}

static Image *add_image(Attempt *attempt, int64_t bytes)
{
    assert(attempt->image_count < MAX_BUFFERS);
    Region *region = &attempt->trial->region;
    Image *image = &attempt->images[attempt->image_count++];
    *image = (Image){bytes, NEW_ARRAY(region, uint8_t, bytes), NEW_ARRAY(region, uint8_t, bytes),
                     NEW_ARRAY(region, uint8_t, bytes)};
    return image;
}

static void add_buffer_images(Attempt *attempt)
{
    FOR_EACH (b, attempt->trial->buffers.count) {
        Buffer buffer = attempt->trial->buffers.items[b];
        int64_t size = element_bytes(buffer.type);
        Image *image = add_image(attempt, buffer.count * size);
        FOR_EACH (i, buffer.count)
            encode(buffer.type, buffer.elements[i].before, image->before + i * size);
    }
}

static void add_op(Attempt *attempt, Op op)
{
    int64_t bytes = attempt->backend->workspace_bytes(attempt->backend, &op);
    if (bytes > 0) {
        Image *image = add_image(attempt, bytes + WORKSPACE_GUARD);
        memset(image->before, WORKSPACE_JUNK, (size_t)image->bytes);
        op.workspace = tensor_at(NULL, TYPE_U8, 1, bytes);
        op.workspace.buffer = attempt->image_count;
    }
    if (bytes > 0 || op.kind != OP_PACK)
        attempt->ops[attempt->op_count++] = op;
}

static void plan(Attempt *attempt, Op op, bool packed)
{
    attempt->op_count = 0;
    attempt->image_count = (int)attempt->trial->buffers.count;
    if (packed) {
        Pack pack = {op.matmul.b, op.matmul.transpose_b, op.matmul.out.rows};
        add_op(attempt, (Op){.kind = OP_PACK, .layer = op.layer, .pack = pack});
        if (attempt->op_count > 0)
            op.matmul.packed = attempt->ops[0].workspace;
    }
    add_op(attempt, op);
}

static bool send(Attempt *attempt)
{
    Backend *backend = attempt->backend;
    FOR_EACH (i, attempt->image_count) {
        Image *image = &attempt->images[i];
        if (!backend->upload(backend, image->device, image->before, image->bytes, &attempt->error))
            return false;
    }
    return true;
}

static bool place(Attempt *attempt)
{
    Backend *backend = attempt->backend;
    FOR_EACH (i, attempt->image_count) {
        Image *image = &attempt->images[i];
        image->device = backend->allocate(backend, MEMORY_DEVICE, image->bytes, "a test", &attempt->error);
        if (!image->device)
            return false;
    }
    FOR_EACH (i, attempt->op_count) {
        Operand operands[MAX_OPERANDS];
        int count = op_operands(&attempt->ops[i], operands);
        FOR_EACH (k, count) {
            Tensor *tensor = operands[k].tensor;
            tensor->data = attempt->images[tensor->buffer - 1].device + tensor->offset;
        }
    }
    return true;
}

static bool fetch(Attempt *attempt)
{
    Backend *backend = attempt->backend;
    FOR_EACH (i, attempt->image_count) {
        Image *image = &attempt->images[i];
        if (!backend->download(backend, image->after, image->device, image->bytes, &attempt->error))
            return false;
    }
    return backend_finish(backend, &attempt->error);
}

static bool operands_unchanged(Attempt *attempt)
{
    FOR_EACH (i, attempt->trial->buffers.count)
        if (memcmp(attempt->images[i].before, attempt->images[i].after, (size_t)attempt->images[i].bytes) !=
            0)
            return fail(&attempt->error, STATUS_BUG, "preparing changed an operand");
    return true;
}

static bool run(Attempt *attempt, Prepared *prepared, bool replays)
{
    Backend *backend = attempt->backend;
    Error *error = &attempt->error;
    bool ready =
        replays ? backend->run(backend, prepared, error) && backend_finish(backend, error) && send(attempt)
                : fetch(attempt) && operands_unchanged(attempt);
    return ready && backend->run(backend, prepared, error) && fetch(attempt);
}

static bool execute(Attempt *attempt, bool replays)
{
    Backend *backend = attempt->backend;
    Prepared *prepared = NULL;
    if (place(attempt) && send(attempt))
        prepared = backend->prepare(backend, attempt->ops, attempt->op_count, &attempt->error);
    bool ok = prepared && run(attempt, prepared, replays);
    if (prepared)
        backend->discard(backend, prepared);
    FOR_EACH (i, attempt->image_count) {
        backend->release(backend, MEMORY_DEVICE, attempt->images[i].device);
        attempt->images[i].device = NULL;
    }
    return ok;
}

/* Rounding inside the op, as a share of an element's size plus its tensor's typical size. */
static double tolerance_of(const Op *op, Precision precision)
{
    bool product = op->kind == OP_MATMUL;
    bool convolution = op->kind >= OP_CONV && op->kind <= OP_CONV_KERNEL_GRADIENT;
    if (!(product || convolution) || (product ? op->matmul.b : op->conv.kernel).type == TYPE_I8)
        return 2e-5;
    if (precision == PRECISION_FP32)
        return product ? 2e-5 : 1e-4; /* Winograd's transforms lose a few bits */
    return precision == PRECISION_TF32 ? 5e-3 : 3e-2;
}

static double typical_size(Buffer buffer)
{
    double squares = 0, count = 0;
    FOR_EACH (i, buffer.count)
        if (buffer.elements[i].demand == MUST_BE_NEAR && isfinite(buffer.elements[i].after)) {
            squares += buffer.elements[i].after * buffer.elements[i].after;
            count++;
        }
    return fmax(0.25, sqrt(squares / fmax(count, 1)));
}

static bool meets(Element element, double actual, double slack)
{
    if (element.demand == MUST_BE_FINITE)
        return isfinite(actual);
    if (isnan(element.after))
        return isnan(actual);
    return actual == element.after || (element.demand == MUST_BE_NEAR && isfinite(element.after) &&
                                       fabs(actual - element.after) <= slack);
}

/* Names the operand and the place in it, for a message. */
static bool blame(Attempt *attempt, int64_t buffer, int64_t index)
{
    Operand operands[MAX_OPERANDS];
    int count = op_operands(&attempt->ops[attempt->op_count - 1], operands);
    for (int k = count - 1; k >= 0; k--) {
        Tensor tensor = *operands[k].tensor;
        if (tensor.buffer != buffer + 1)
            continue;
        int64_t at = index - tensor.offset / element_bytes(tensor.type);
        error_prepend(&attempt->error, "%s[%" PRId64 ", %" PRId64 "] of [%" PRId64 ", %" PRId64 "] ",
                      operands[k].name, at / tensor.stride, at % tensor.stride, tensor.rows, tensor.columns);
        break;
    }
    return false;
}

static bool judge_buffer(Attempt *attempt, int64_t b, bool repeats)
{
    Buffer buffer = attempt->trial->buffers.items[b];
    const Image *image = &attempt->images[b];
    double tolerance = tolerance_of(&attempt->ops[attempt->op_count - 1], attempt->trial->precision);
    double storage = buffer.type == TYPE_BF16 ? 1.0 / 256 : 0, typical = typical_size(buffer);
    int64_t size = element_bytes(buffer.type);
    FOR_EACH (i, buffer.count) {
        Element element = buffer.elements[i];
        const uint8_t *bytes = image->after + i * size;
        double actual = decode(buffer.type, bytes), magnitude = fabs(element.after);
        if (element.demand == MAY_BE_JUNK)
            continue;
        if (element.demand == MUST_STAY) {
            if (memcmp(bytes, image->before + i * size, (size_t)size) == 0)
                continue;
            error_set(&attempt->error, STATUS_BUG, "must stay %.9g, but is %.9g", element.before, actual);
        } else if (!meets(element, actual, tolerance * (magnitude + typical) + storage * magnitude))
            error_set(&attempt->error, STATUS_BUG, "is %.9g, not %.9g", actual, element.after);
        else if (repeats && !isnan(actual) && actual != decode(buffer.type, image->earlier + i * size))
            error_set(&attempt->error, STATUS_BUG, "is %.9g, but was %.9g in the run before", actual,
                      decode(buffer.type, image->earlier + i * size));
        else
            continue;
        return blame(attempt, b, i);
    }
    return true;
}

static bool same_as_earlier(const Attempt *attempt)
{
    FOR_EACH (i, attempt->trial->buffers.count)
        if (memcmp(attempt->images[i].after, attempt->images[i].earlier, (size_t)attempt->images[i].bytes) !=
            0)
            return false;
    return true;
}

static bool judge(Attempt *attempt, bool repeats)
{
    int64_t buffers = attempt->trial->buffers.count;
    for (Image *image = attempt->images + buffers; image < attempt->images + attempt->image_count; image++)
        if (memcmp(image->after + image->bytes - WORKSPACE_GUARD, image->before, WORKSPACE_GUARD) != 0)
            return fail(&attempt->error, STATUS_BUG, "wrote past its workspace");
    if (repeats && same_as_earlier(attempt))
        return true;
    FOR_EACH (b, buffers)
        if (!judge_buffer(attempt, b, repeats))
            return false;
    FOR_EACH (b, buffers)
        memcpy(attempt->images[b].earlier, attempt->images[b].after, (size_t)attempt->images[b].bytes);
    return true;
}

static void check_on_subjects(Trial *trial, Op op, const char *description)
{
    bool packed = trial->packed;
    Attempt attempt = {.trial = trial};
    add_buffer_images(&attempt);
    op.layer = "test";
    trial->tally->cases++;
    trial->tally->cases_of[op.kind]++;
    trial->tally->cases_of[OP_PACK] += packed;
    for (const Subject *subject = trial->subjects; subject < trial->subjects + trial->subject_count;
         subject++) {
        attempt.backend = subject->backend;
        plan(&attempt, op, packed);
        if (execute(&attempt, subject->replays) && judge(&attempt, subject->repeats))
            continue;
        trial->tally->failures++;
        text_format(&trial->tally->complaints, "%s: %s (%s%s%s): %s\n", subject->label, op_name(op.kind),
                    description, packed ? ", packed" : "", trial->awkward ? ", awkward views" : "",
                    attempt.error.message);
        break;
    }
    region_free(&trial->region);
    memset(&trial->buffers, 0, sizeof trial->buffers);
    trial->packed = false;
}

void check(Trial *trial, Op op, const char *format, ...)
{
    Label description;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description.text, sizeof description.text, format, arguments);
    va_end(arguments);
    check_on_subjects(trial, op, description.text);
}
