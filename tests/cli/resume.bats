#!/usr/bin/env bats
# A run that is cut short resumes, and ends as an unbroken one would.
# shellcheck disable=SC2154 # fit_flags comes from fit_helpers.bash
load fit_helpers

setup() {
    common_setup
    write_restless_job
}

EVERY_7=(--set 'training.checkpoint_every=7 steps')

@test "killed in mid-epoch, twice, it ends with the bytes and the logs of an unbroken run" {
    fits --output unbroken
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}" --threads 1
    [[ -n $(find out/0001 -name '.checkpoint.h5.*') ]]
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}" --threads 3
    stderr_has "resuming out/0001 from step 14"
    fits --json --set memory_limit=2GiB
    json_holds '.resumed_from_step == 28 and .steps == 40 and .run == "out/0001"'
    same_run unbroken out
    events_hold 'map(select(.monitor | not) | [.event, .step]) == [["start", 0], ["resume", 14], ["resume", 28], ["stop", 40]]'
    [[ -z $(find out -name '.*') ]]
}

@test "SIGTERM, SIGINT and SIGHUP checkpoint and leave the published model alone" {
    fits --output unbroken
    fits --seed 1
    cp out/model.h5 published.h5
    for signal in TERM INT HUP; do
        signal_at_rename $signal checkpoint.h5:1 "${EVERY_7[@]}" --json
        json_holds '.status == "interrupted" and .published == false and .steps % 7 == 1'
        json_holds '.status == "interrupted"' out/0002/summary.json
        cmp published.h5 out/model.h5
    done
    fits --json
    json_holds '.resumed_from_step == 22'
    same_run unbroken out
}

@test "early stopping remembers its patience" {
    write_walker 0 1
    local patient=(--set training.epochs=20 --set training.early_stopping.patience=3)
    signal_at_rename KILL checkpoint.h5:4 "${patient[@]}" --set 'training.checkpoint_every=1 epoch'
    fits "${patient[@]}" --json
    json_holds '.resumed_from_step == 3 and .epochs == 4 and .best_epoch == 1 and .metrics.val_loss == 1'
    history_is val_loss "1 2 3 4"
}

@test "a run killed before its first checkpoint starts over in its own folder" {
    signal_at_rename KILL checkpoint.h5:1
    fits
    latest_is 0001
    history_is epoch "1 2 3 4"
    signal_at_rename KILL checkpoint.h5:1
    fits --seed 1
    stderr_has "the config or the data has changed"
    latest_is 0003
}

@test "a changed config or data file starts a new run and says why; --resume refuses" {
    signal_at_rename TERM config.yaml:1
    fit_exits 2 --resume --set training.optimizer.adam=0.02
    stderr_has "cannot resume out/0001: training.optimizer.adam.learning_rate has changed from 0.03 to 0.02"
    signal_at_rename TERM config.yaml:1 --set model.hidden.units=9
    stderr_has "starting a new run instead of resuming out/0001: model.0.dense.units has changed from 8 to 9"
    sed -i 's/^r1,3.7/r1,3.8/' table.csv
    fit_exits 3 --resume --set model.hidden.units=9
    fits --set model.hidden.units=9
    stderr_has "the data has changed"
    events_hold '.[0].not_resumed == "the data has changed"'
    latest_is 0003
}

@test "other weights to start from make another run, but a warm start may replace its own" {
    fits --output first
    fits --output second --seed 1
    signal_at_rename TERM config.yaml:1 --set training.init=first/model.h5
    fit_exits 2 --resume --set training.init=second/model.h5
    stderr_has "the content of training.init has changed"
    fits --resume --set training.init=first/model.h5
    signal_at_rename KILL summary.json:1 --set training.init=out/model.h5
    fits --resume --set training.init=out/model.h5
    latest_is 0002
}

@test "a project that has moved still resumes" {
    mkdir before && mv model.yaml table.csv before && cd before
    signal_at_rename TERM checkpoint.h5:1 "${EVERY_7[@]}"
    cd .. && mv before after && cd after
    fits --resume
}

@test "a finished run is followed by a new one, and --restart forces one" {
    fit_exits 2 --resume
    stderr_has "there is no run to resume"
    fits
    signal_at_rename TERM config.yaml:1
    stderr_has "it has finished"
    fits --restart
    latest_is 0003
    [[ ! -e out/0001/checkpoint.h5 && ! -e out/0002/checkpoint.h5 && -e out/0003/checkpoint.h5 ]]
}

@test "--resume takes a finished run further, as if its budget had always been higher" {
    fits --output unbroken
    fits --set training.max_steps=15
    history_is step "10 15"
    fits --resume
    latest_is 0001
    same_run unbroken out
}

@test "a budget that the run has passed finishes it, with a warning" {
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}"
    fits --set training.epochs=1 --json
    json_holds '.steps == 14 and (.warnings[0] | contains("has made 14 steps, and the budget is now 10"))'
}

@test "a cosine schedule makes the budget part of the run" {
    fits --set training.schedule=cosine
    fit_exits 2 --resume --set training.schedule=cosine --set training.epochs=5
    stderr_has "(which the schedule depends on) has changed from 40 to 50"
}

@test "a damaged checkpoint is reported and never trained on" {
    fits --output unbroken
    signal_at_rename TERM checkpoint.h5:2 "${EVERY_7[@]}"
    cp -a out interrupted
    for entry in /weights/out/kernel /squares/out/bias /best/hidden/kernel /epoch_sums /state; do
        rm -r out && cp -a interrupted out
        alter_weight out/0001/checkpoint.h5 $entry
        fit_exits 3 --resume
        stderr_has "checkpoint.h5 is damaged: $entry does not match its checksum"
    done
    rm -r out && cp -a interrupted out
    alter_weight out/0001/checkpoint.h5 /best/out/bias
    fits
    stderr_has "warning: starting a new run instead of resuming out/0001"
    same_run unbroken out
}

# A STRIDE of 1 tries every byte.
@test "a checkpoint that is cut or altered anywhere is refused, or still gives the right model" {
    [[ -z ${TRAINER_TEST_HARDWARE:-} ]] || skip "its many starts would show nothing of a card"
    fits --output unbroken
    signal_at_rename TERM checkpoint.h5:2 "${EVERY_7[@]}"
    mv out interrupted
    local size refused=0
    size=$(wc -c <interrupted/0001/checkpoint.h5)
    export LSAN_OPTIONS=detect_leaks=0 # HDF5 1.10 leaks when it refuses an object header
    for ((offset = 0; offset < size; offset += ${STRIDE:-997})); do
        rm -rf out && cp -a interrupted out
        alter_byte out/0001/checkpoint.h5 $offset
        run --separate-stderr trainer fit --output out --resume "${fit_flags[@]}"
        [[ $status == 3 ]] || cmp unbroken/model.h5 out/model.h5 || fail "byte $offset: exit $status"
        refused=$((refused + (status == 3)))
    done
    ((refused > 5))
    for length in 0 100 $((size / 2)) $((size - 1)); do
        rm -r out && cp -a interrupted out
        truncate --size $length out/0001/checkpoint.h5
        fit_exits 3 --resume
        stderr_has out/0001/checkpoint.h5
    done
}

@test "micro-batches resume exactly" {
    fits --output unbroken --set training.micro_batch=6
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}" --set training.micro_batch=6
    fits --resume --set training.micro_batch=6
    same_run unbroken out
}

@test "a short soak" {
    SOAK_EPOCHS=4 run -0 bash "$ROOT/tests/faults/soak" "$TRAINER" 10 1 "${fit_flags[@]}"
    stdout_has "10 kills"
}

@test "a decoder resumes exactly, also with a validation still to do" {
    head -n 120 "$ROOT/data/samples/weather.en" >weather.en
    head -n 120 "$ROOT/data/samples/weather.de" >weather.de
    cat >model.yaml <<'YAML'
data: {train: {en: weather.en, de: weather.de}, validation: 20, target: de, columns: {en: text, de: text}}
model:
  - embedding: 8
  - gru: {units: 8, bidirectional: true, return_sequences: true, dropout: 0.1}
  - decoder: {units: 16, dropout: 0.1, beam_width: 2, max_length: 10}
training:
  metrics: [bleu, rouge_l, perplexity]
  optimizer: {adam: {learning_rate: 0.03, global_clipnorm: 5}}
  early_stopping: {monitor: val_rouge_l, patience: 5}
  batch_size: 10
  epochs: 3
YAML
    fits --output unbroken
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}"
    signal_at_rename TERM checkpoint.h5:1 --set 'training.checkpoint_every=19 steps' --threads 2
    [[ $(wc -l <out/latest/history.csv) == 2 ]] # step 20 ends an epoch, whose validation is still owed
    fits --json
    json_holds '.resumed_from_step == 20'
    same_run unbroken out
}
