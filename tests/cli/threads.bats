#!/usr/bin/env bats
# Every part that starts threads gives the same bytes on one as on four. `make test-threads` runs this file under
# ThreadSanitizer, so a new use of threads belongs here.
load helpers

# same_on_threads CONFIG FLAG...
same_on_threads() {
    for threads in 1 4; do
        succeeds fit "$@" --output "on-$threads" --threads $threads --set 'expect=[]' --quiet
    done
    h5diff on-1/model.h5 on-4/model.h5 /weights
}

@test "wide layers" {
    write_classifier
    same_on_threads model.yaml --set model.hidden.units=2000 --set training.batch_size=160 --set training.epochs=2
}

@test "narrow layers on large batches" {
    same_on_threads "$ROOT/configs/docks.yaml" --set training.max_steps=4
}

@test "convolutions" {
    same_on_threads "$ROOT/configs/discs.yaml" --set training.max_steps=2
}

@test "a table that is parsed in blocks, spilled and prefetched" {
    write_classifier
    write_table table.csv 120000
    same_on_threads model.yaml --set training.max_steps=20 --set data.validation=0.01 --set memory_limit=64MiB
}

@test "image files" {
    mkdir images
    cp -r "$ROOT"/data/samples/signs/video* images
    cat >model.yaml <<'YAML'
data: {train: images, input: image, target: label, validation: 0.2}
model: [global_average_pool, dense: auto]
training: {epochs: 2}
YAML
    same_on_threads model.yaml
}

@test "members side by side" {
    write_folded_job sold
    same_on_threads model.yaml --set training.calibrate=true --set training.folds=5 --set training.epochs=2
    cmp on-1/model.h5 on-4/model.h5
}

@test "trials side by side" {
    write_folded_job
    succeeds tune --threads 4 --set training.epochs=2 --set 'tune={trials: 10, space: {model.drop.rate: {range: [0, 0.5]}}}' --json
    json_holds '.trials == 10'
}

@test "the columns of Parquet" {
    [[ -e ${TRAINER%/*}/trainer-parquet.so ]] || skip "the Parquet module is not built"
    printf 'data: {train: %s, input: [x, word], target: y}\nmodel: [dense: auto]\n' \
        "$ROOT/tests/fixtures/sources/long.parquet" >model.yaml
    same_on_threads model.yaml --set training.max_steps=2
}
