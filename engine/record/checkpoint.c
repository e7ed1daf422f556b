/* Writes and restores checkpoints. docs/model-file.md gives the format. */
#include "engine/record/checkpoint.h"

#include <stdlib.h>

static const char STATE[] = "state", BEST[] = "best", EPOCH_SUMS[] = "epoch_sums";
static const char *const block_groups[] = {[BLOCK_WEIGHTS] = "weights",
                                           [BLOCK_RAW_WEIGHTS] = "raw_weights",
                                           [BLOCK_VELOCITIES] = "velocities",
                                           [BLOCK_SQUARES] = "squares"};

#define STATE_OPTION(key, field, TYPE, ...) NAMED_OPTION(key, CheckpointState, field, TYPE, __VA_ARGS__)

static const Option state_options[] = {
    STATE_OPTION("identity", notes.identity, TREE, "what the run trains, and on what", .required = true),
    STATE_OPTION("step", progress.step, INTEGER, "steps done", .required = true),
    STATE_OPTION("seconds", progress.seconds, NUMBER, "of training", .required = true),
    STATE_OPTION("validated_step", progress.validated_step, INTEGER, "of the last validation"),
    STATE_OPTION("validated_seconds", progress.validated_seconds, NUMBER, "likewise", .required = true),
    STATE_OPTION("stopped_early", progress.stopped_early, FLAG, "patience ran out"),
    STATE_OPTION("best", progress.stopping.best, NUMBER, "of the monitor", ANY_SIGN),
    STATE_OPTION("best_step", progress.stopping.best_step, INTEGER, "where that was"),
    STATE_OPTION("best_figures", best_figures, TREE, "the training figures there"),
    STATE_OPTION("wait", progress.stopping.wait, INTEGER, "validations since"),
    STATE_OPTION("plateau_best", progress.plateau.best, NUMBER, "of the schedule's monitor", ANY_SIGN),
    STATE_OPTION("plateau_wait", progress.plateau.wait, INTEGER, "validations since"),
    STATE_OPTION("plateau_cooldown", progress.plateau.cooldown, INTEGER, "validations still to let pass"),
    STATE_OPTION("learning_rate", progress.plateau.rate, NUMBER, "before the schedule", .required = true),
    STATE_OPTION("shuffle_bytes", shuffle_bytes, INTEGER, "which decides the order of examples"),
    STATE_OPTION("partition_rows", notes.partition.rows, INTEGER, "of a micro-batch"),
    STATE_OPTION("partition_frames", notes.partition.frames, INTEGER, "taken at a time"),
    STATE_OPTION("ranks", notes.partition.ranks, INTEGER, "that shared each batch"),
    STATE_OPTION("history_bytes", notes.logs.history, INTEGER, "of history.csv"),
    STATE_OPTION("events_bytes", notes.logs.events, INTEGER, "of events.jsonl"),
    STATE_OPTION("arithmetic", notes.arithmetic, TEXT, "the precision and the device",
                 .omit_when_default = true),
    STATE_OPTION("costs", costs, NUMBERS, "of each validation, with folds", ANY_SIGN,
                 .omit_when_default = true),
    {0},
};

static bool put_blocks(ArchiveWriter *writer, const Loop *loop, Error *error)
{
    const Graph *graph = &loop->model->graph;
    for (Block block = 0; block < COUNT_OF(block_groups); block++) {
        int64_t bytes = runner_block_bytes(loop->runner, block);
        const void *values = bytes ? runner_borrow(loop->runner, block, error) : NULL;
        if (bytes && !values)
            return false;
        archive_put_block(writer, block_groups[block], graph, values, bytes);
    }
    if (loop_has_best_weights(loop))
        archive_put_block(writer, BEST, graph, loop->best_weights, graph->weight_bytes);
    return true;
}

static bool put_epoch_sums(ArchiveWriter *writer, const Loop *loop, Error *error)
{
    int64_t bytes;
    void *sums = scorer_export(loop->epoch_scorer, &bytes, error);
    TRY(sums);
    archive_put_bytes(writer, EPOCH_SUMS, sums, bytes);
    free(sums);
    return true;
}

bool checkpoint_write(const char *path, const CheckpointNotes *notes, const Loop *loop, Error *error)
{
    ArchiveWriter writer;
    TRY(archive_create(&writer, path, FORMAT_FIRST, error));
    Region region = {0};
    const CheckpointState state = {*notes, loop->progress, loop->shuffle_bytes, loop->best_figures,
                                   loop->costs};
    archive_put_tree(&writer, STATE, options_write(&region, state_options, &state));
    region_free(&region);
    if (put_blocks(&writer, loop, error) && put_epoch_sums(&writer, loop, error))
        return archive_commit(&writer, error);
    archive_abandon(&writer);
    return false;
}

bool checkpoint_open(Checkpoint *checkpoint, Region *region, const char *path, Error *error)
{
    *checkpoint = (Checkpoint){0};
    TRY(archive_open(&checkpoint->archive, path, error));
    if (checkpoint->archive.foreign)
        return fail(error, STATUS_DATA, "%s is not a checkpoint: it has no format_version", path);
    const Tree *tree = archive_read_tree(&checkpoint->archive, STATE, region, error);
    return tree && (options_read(region, state_options, tree, "the checkpoint", &checkpoint->state, error) ||
                    archive_blame(error));
}

void checkpoint_close(Checkpoint *checkpoint)
{
    archive_close(&checkpoint->archive);
}

static bool restore_block(const Archive *archive, Loop *loop, Block block, Error *error)
{
    int64_t bytes = runner_block_bytes(loop->runner, block);
    if (bytes == 0)
        return true;
    void *values = runner_borrow(loop->runner, block, error);
    TRY(values);
    TRY(archive_read_block(archive, block_groups[block], &loop->model->graph, values, bytes, error));
    return runner_return(loop->runner, block, error);
}

static bool restore_epoch_sums(const Archive *archive, Loop *loop, Error *error)
{
    int64_t bytes;
    void *sums = archive_read_bytes(archive, EPOCH_SUMS, &bytes, error);
    bool restored = sums && scorer_merge(loop->epoch_scorer, sums, bytes, error);
    free(sums);
    return restored;
}

bool checkpoint_restore(const Checkpoint *checkpoint, Loop *loop, Error *error)
{
    const Archive *archive = &checkpoint->archive;
    const Graph *graph = &loop->model->graph;
    loop->progress = checkpoint->state.progress;
    loop->shuffle_bytes = checkpoint->state.shuffle_bytes;
    loop->best_figures = checkpoint->state.best_figures;
    loop->progress.validations = checkpoint->state.costs.count;
    for (int64_t i = 0; i < checkpoint->state.costs.count; i++)
        APPEND(&loop->costs_region, loop->costs, checkpoint->state.costs.items[i]);
    for (Block block = 0; block < COUNT_OF(block_groups); block++)
        TRY(restore_block(archive, loop, block, error));
    if (loop_has_best_weights(loop))
        TRY(archive_read_block(archive, BEST, graph, loop->best_weights, graph->weight_bytes, error));
    return restore_epoch_sums(archive, loop, error);
}
