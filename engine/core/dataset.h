/*
 * What the engine needs of data, in three parts. data/ defines the functions.
 *
 *   Table         the rows, read once and then read-only
 *   Preprocessor  what turns a row into numbers: fitted on a table's training rows, or read from a model file
 *   Dataset       a view of a table through a preprocessor: a schema, and passes that yield encoded batches
 */
#pragma once

#include "engine/base/options.h"
#include "engine/base/reporter.h"
#include "engine/base/text.h"
#include "engine/core/op.h"

typedef enum { SPLIT_TRAIN, SPLIT_VALIDATION, SPLIT_TEST, SPLIT_COUNT, SPLIT_NONE = SPLIT_COUNT } Split;

typedef enum {
    FIELD_NUMBERS, /* F32 of any shape; an input may also be U8 or I32 */
    /* A target: I32 [1], [steps] on an input's timeline, or a mask of [height, width], which may hold
       NO_CLASS; indices into `classes`. Of two, the positive is last. */
    FIELD_CLASS,
    FIELD_TOKENS, /* I32 [steps]: indices into `classes`. A target's length counts its final TOKEN_END */
} FieldKind;

/* One input or target of the model, as encoded. It travels in the model file. */
typedef struct {
    const char *name;
    FieldKind kind;
    ElementType type;
    Shape shape; /* of one example; rank 1 or more */
    /*
     * Set when examples differ in length along the first axis, whose size is then the longest in the data.
     * Fields with the same timeline have the same lengths.
     */
    const char *timeline;
    TextList classes; /* class names, or the vocabulary from its RESERVED_TOKENS on, those included */

    /* Inputs */
    ChannelScale scaling; /* still to be applied, on the device */
    int64_t index_count;  /* if it is known that all values are whole and in 0..index_count - 1; else 0 */
    bool shares_indices;  /* two of its columns mean different things by one index; this is not stored */
    /* The stretches of the last axis that hold classes, flags or statistics, each as its first and its end.
     */
    IntegerList not_amounts;

    /* Targets */
    TextList columns;        /* the user's names along the last axis; empty for an array */
    NumberList scale, shift; /* by column, user's value = encoded * scale + shift; empty if unscaled */
    bool logarithmic;        /* the user's value is expm1 of that */
    double threshold;        /* two classes: the probability from which to answer positive */
    bool tunes_threshold;    /* the engine is to choose it for the best F1 on validation */
    bool has_subwords; /* of which many, such as the bytes, never come in training; this is not stored */
    bool imported;     /* predictions are the layer's values as they are, even if those are logits */

    /* Targets of numbers that a window forecasts */
    bool forecast;       /* cursors give a ForecastValue for each of its values */
    int64_t season;      /* of the naive forecast; 0 if the window has none of a forecast's options */
    bool normalized;     /* the model works in each window's own units: see ForecastValue */
    bool rooted;         /* on the square root of the user's value */
    NumberList widening; /* as in an Objective */

    /* A mask's classes as the user's files have them: numbers, colours as 0xRRGGBBAA, or a palette's both. */
    IntegerList pixel_numbers, pixel_colours;
    const char *separator; /* set for a target of tags, which is a flag for each of `classes` */
} Field;

static inline bool field_is_mask(const Field *field)
{
    return field->kind == FIELD_CLASS && field->shape.rank == 2;
}

enum { MAX_FIELDS = 64 };

/* Inputs come first, then targets; a field's index in this list is its index everywhere. */
typedef struct {
    LIST(Field) fields;
    int input_count;
    bool weighted; /* batches have weights; this is not stored */
} Schema;

typedef struct {
    Split split;
    int64_t batch_size;
    /*
     * A shuffled order depends on nothing but the data, `batch_size` and these three; sequences of similar
     * length are then batched together. Otherwise examples come in the order of their source.
     */
    bool shuffle;
    uint64_t seed;
    int64_t epoch;
    int64_t shuffle_bytes; /* Dataset.shuffle_bytes, or what a checkpoint recorded of it */
    int64_t first_batch;   /* batches to skip, when resuming */
} Pass;

/* The batch that a cursor stands on. Its arrays have `rows` entries and last until the cursor moves. */
typedef struct {
    int64_t rows;                       /* batch_size but for the last batch; 0 once the pass is over */
    const int64_t *examples;            /* each one's place in the split's unshuffled order */
    const int32_t *lengths[MAX_FIELDS]; /* for fields with a timeline */
    const float *weights;               /* if the schema is `weighted`; their mean is about 1 */
    bool is_divisible; /* threads may read different rows of it at once, and reading cannot fail */
} Batch;

/*
 * One column of a forecast's target at one step. If the field is normalized, the model's value v stands for
 * base + unit * v in the user's units, or for the square of that.
 */
typedef struct {
    float actual;      /* encoded as the field says; NAN if this step has no target, and so does not count */
    float naive;       /* likewise: the value at this step of the last season */
    float naive_error; /* the naive forecast's mean error in the series so far, in the user's units; or 0 */
    float base, unit;
    float weight; /* in the loss */
} ForecastValue;

static inline int64_t field_forecast_bytes(const Field *field)
{
    return field->forecast ? size_product(shape_count(field->shape), sizeof(ForecastValue)) : 0;
}

/* Where one field of some examples goes, contiguously. */
typedef struct {
    void *data;    /* NULL skips the field */
    int64_t steps; /* with a timeline: the size of the first axis, at least every length; padding is zeroed */
    ForecastValue *forecast; /* for a field that is one, or NULL. It can be read when predicting too */
} Destination;

typedef struct Cursor Cursor;

/*
 * One pass. It may be used from any one thread at a time, and a training cursor stays open during validation.
 */
struct Cursor {
    bool (*next)(Cursor *self, Batch *batch, Error *error);
    /* Encodes rows first..first + count - 1 of the batch: ranks and micro-batches each read their share. */
    bool (*read)(Cursor *self, int64_t first, int64_t count, const Destination *fields, Error *error);
    void (*close)(Cursor *self);
};

/* What a prediction needs besides its inputs. The strings last until the next call. */
typedef struct {
    bool usable;        /* if not, its inputs read as zeros and the user was warned */
    TextList labels;    /* label_names for each step ahead in turn; NULL where the first step's holds */
    int64_t series;     /* of a forecast: a number that the windows of one series share */
    const bool *closed; /* by step ahead, or NULL: the series has no such step, so its answer is blank */
} Annotation;

/*
 * The rules by which data becomes numbers. When a mend changes what the same files and settings encode to,
 * it applies from a new version on, so that stored models and interrupted runs keep theirs.
 */
typedef enum {
    PREPROCESSING_V1 = 1,
    PREPROCESSING_V2,
    PREPROCESSING_LATEST = PREPROCESSING_V2
} PreprocessingVersion;

/* A cell in the user's terms. */
typedef struct {
    double amount;          /* or NAN */
    const char *class_name; /* or NULL */
} ColumnValue;

/* A stretch of an input's last axis that a column of the source decides, alone or with others. */
typedef struct {
    const char *column;
    int field;
    int64_t first, count;
    /* NULL unless the stretch is the column's own encoding, and that can be undone. */
    ColumnValue (*value)(const void *feature, const float *encoded);
    const void *feature; /* set if it is the column's own encoding */
} ColumnSpan;

typedef LIST(ColumnSpan) ColumnSpans;

/* What came before a forecast. The caller sets the first four. */
typedef struct {
    int field;
    int64_t column, count;
    double *values; /* up to the origin, in the user's units; NAN where there is none */
    Label series;   /* its name, or "" */
} History;

/* The file that an example's image came from. */
typedef struct {
    const char *path;      /* NULL if there is none; it lasts until the next annotation */
    int64_t height, width; /* before it was resized */
} ImageOrigin;

typedef struct Dataset Dataset;

struct Dataset {
    Schema schema;
    int64_t examples[SPLIT_COUNT];
    int64_t source_rows, dropped;
    int fold;                                /* that is its validation split, as in RowSplits */
    const int64_t *class_counts[MAX_FIELDS]; /* of FIELD_CLASS targets over the training split */

    const Tree *settings;    /* the `data` section with defaults filled in and absolute paths */
    const Tree *fitted;      /* for preprocessor_read, and opaque outside data/ */
    const Tree *profile;     /* with DataRequest.profiles: for drift_profile_read */
    const Tree *description; /* for people: column name -> {role, type, width, detail} */
    uint64_t fingerprint;    /* of the content of every source */
    PreprocessingVersion version;
    /* With DataRequest.seeks_training_rows: about what share of each split the stored model trained on.
     * NAN if its file does not tell. */
    double trained_shares[SPLIT_COUNT];

    int64_t memory_bytes;  /* the most that it holds with its cursors open; a shared table is not counted */
    int64_t shuffle_bytes; /* the `shuffle_buffer` in force */
    bool streamed;         /* reading waits on a disk or a decoder, so it deserves a thread of its own */

    TextList label_names;     /* when predicting, a window's series, origin and time; then the kept columns */
    IntegerList label_types;  /* the ParquetType of each, as its source states it; otherwise text */
    int64_t first_step_label; /* the first after the origin */
    bool looks_ahead; /* all from there on have a value for each step; otherwise only a target's columns do */
    bool windowed;    /* the first axis of a rank-2 target counts the steps ahead */

    Cursor *(*start)(Dataset *self, const Pass *pass, Error *error);
    bool (*annotate)(Dataset *self, Split split, int64_t example, Annotation *annotation, Error *error);
    bool (*history)(Dataset *self, Split split, int64_t example, History *history, Error *error);
    ColumnSpans (*spans)(Dataset *self, Region *region); /* together they cover the inputs */

    /* For a target of tokens, or of a class for each, both append to `out`: indices (without END) as a
     * sentence, and an example's true sentence, tokenised and joined in the same way but neither cut nor
     * mapped to the vocabulary. */
    void (*decode)(Dataset *self, int field, const int32_t *tokens, int64_t count, Text *out);
    bool (*reference)(Dataset *self, Split split, int field, int64_t example, Text *out, Error *error);

    /*
     * For the targets that encoding rounds: their values as written, in the field's shape for each example.
     * It is fastest for examples in rising order.
     */
    bool has_exact_values[MAX_FIELDS];
    bool (*exact_values)(Dataset *self, Split split, int field, const int64_t *examples, int64_t count,
                         double *out, Error *error);

    /* Of the first input that is a column of images. */
    bool (*image_origin)(Dataset *self, Split split, int64_t example, ImageOrigin *origin, Error *error);

    /* Fails with STATUS_DATA if a file of the data has changed since it was opened. */
    bool (*verify)(Dataset *self, Error *error);
    void (*close)(Dataset *self);
};

/* What the model says about how to encode a target. */
typedef struct {
    const char *name;    /* the target; NULL for the one that has no hint by name */
    bool wants_classes;  /* cross-entropy or a final softmax: a scalar number is a category */
    bool has_activation; /* a number is not scaled */
} TargetHint;

typedef LIST(TargetHint) TargetHints;

/* An embedding layer, and the input whose indices it looks up. */
typedef struct {
    const char *input; /* NULL for the only one */
    int64_t size;      /* its vocabulary_size, or 0 if that follows the data */
} EmbeddingHint;

typedef LIST(EmbeddingHint) EmbeddingHints;

/* The encoder that a pretrained layer supplies for its input. */
typedef struct {
    const char *input; /* NULL for the only one */
    const char *layer;
    Place place;
    const Tree *encoder;  /* as under `columns` */
    const char *obstacle; /* why it will not do unless the config has a vocabulary or scaling; or NULL */
} EncoderHint;

typedef LIST(EncoderHint) EncoderHints;

typedef enum {
    DATA_TRAIN,   /* the splits that `settings` names */
    DATA_SCORE,   /* all of `source` as the test split, less the examples with no target */
    DATA_PREDICT, /* every row of `source` as the test split; targets stay in the schema but cannot be read */
} DataPurpose;

typedef struct Table Table;
typedef struct Preprocessor Preprocessor;
typedef LIST(const Preprocessor *) PreprocessorList;

/* Whatever it points to must outlive the table. */
typedef struct {
    DataPurpose purpose;
    const Tree *settings; /* the `data` section; NULL for the one that the preprocessor was fitted under */
    const Tree *fitted;   /* dataset_open alone reads it: a model file's preprocessing, or NULL to fit one */
    const Tree *source;
    /*
     * table_open alone reads it: those that will view the table, whose columns are then read. They must share
     * a version and a window, and a row that is bad for one is bad for all. With none, `settings` chooses the
     * columns, for preprocessor_fit.
     */
    PreprocessorList preprocessors;
    TargetHints hints;
    EmbeddingHints embeddings;
    EncoderHints encoders;
    int folds;                    /* DATA_TRAIN: how many to draw, for table_fold; or 0 */
    int refits;                   /* with those and a window: how many more members hold out nothing */
    PreprocessingVersion version; /* 0 for the latest; a preprocessor brings its own */
    TextList keep;                /* columns for Annotation.labels */
    bool last_window;             /* DATA_PREDICT: only each series' final window */
    bool profiles;                /* DATA_TRAIN: fills in Dataset.profile */
    bool seeks_training_rows;     /* with a model's preprocessing: fills in Dataset.trained_shares */

    int64_t memory_bytes; /* what the table may hold; beyond it, data is spilled or read in place */
    int64_t stated_limit; /* the config's `memory_limit`, or 0 */
    const char *cache;    /* a folder for spills, made if needed */
    int threads;
    Reporter *reporter;
} DataRequest;

/* Finds every mistake in the `data` section that shows without opening a file. */
bool data_check(const Tree *settings, Error *error);
Tree *data_absolute(Region *region,
                    const Tree *settings); /* a checked one, as Dataset.settings would have it */

/*
 * Reads the sources and does all that does not depend on which rows train: it parses cells, decodes images,
 * sorts rows into series and draws the config's split. Any number of threads may then fit on it and view it.
 */
Table *table_open(const DataRequest *request, Error *error);
int64_t table_train_rows(const Table *table);   /* the rows of `data.train`, which a RowSplits divides */
int64_t table_memory_bytes(const Table *table); /* what it holds */
bool table_is_windowed(const Table *table);
void table_close(Table *table); /* after its views; accepts NULL */

/*
 * Divides the rows of `data.train` otherwise than the config does; NULL stands for the config's split. Rows
 * are numbered as in the source or, with a window, series by series in order of time.
 */
typedef struct RowSplits RowSplits;

struct RowSplits {
    /* `splits` has the config's choice for `count` rows from `first` on. SPLIT_NONE leaves a row unused. */
    bool (*reassign)(const RowSplits *self, int64_t first, int64_t count, Split *splits, Error *error);
    int fold; /* that it holds out: from 1, EVERY_FOLD or NO_FOLD. 0 if it is not from table_fold */
};

enum { MAX_FOLDS = 100, EVERY_FOLD = -1, NO_FOLD = -2 };

/*
 * Makes one fold the validation split, and trains on the others. Members must agree on what their answers
 * mean, so a target's classes, bins and scale are fitted on all folds. All else is fitted without this one.
 * With a window the folds are a backtest: the first is the latest, and none trains on the rows after it.
 */
const RowSplits *table_fold(const Table *table, int fold);

/* For one fit or view among several. NULL takes the table's threads and reporter, and the memory it leaves.
 */
typedef struct {
    int64_t memory_bytes; /* besides the table's; 0 for no limit */
    int threads;
    Reporter *reporter; /* it is called on the calling thread */
} ViewOptions;

/* Learns from the training rows. The result borrows from the table, so use it only while that is open. */
Preprocessor *preprocessor_fit(const Table *table, const RowSplits *splits, const ViewOptions *options,
                               Error *error);

/* From a Dataset.fitted, which must outlive the result. It opens no file. */
Preprocessor *preprocessor_read(const Tree *fitted, Error *error);

/* Whether two Dataset.fitted of one config encode this input in the same way. */
bool fitted_encode_alike(const Tree *fitted, const Tree *other, int input);

void preprocessor_close(Preprocessor *preprocessor); /* after its tables' views; accepts NULL */

/*
 * Encodes the table with a preprocessor that was fitted on it or that its request listed. The view owns its
 * splits, its examples and the cells that it changes, and shares the rest with the table.
 */
Dataset *dataset_view(const Table *table, const Preprocessor *preprocessor, const RowSplits *splits,
                      const ViewOptions *options, Error *error);

/*
 * The same for a table's only view, which encodes cells in place and frees those that it does not read. It
 * lives within the table's memory. Afterwards, even if this fails, the table can only be closed.
 */
Dataset *dataset_view_alone(Table *table, const Preprocessor *preprocessor, const RowSplits *splits,
                            Error *error);

/* Opens a table, fits or reads a preprocessor, and gives the only view, which closes the other two. */
Dataset *dataset_open(const DataRequest *request, Error *error);
