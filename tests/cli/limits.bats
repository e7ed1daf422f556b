#!/usr/bin/env bats
# Runs under limits of memory and processors, and on data that is too large to hold.
# shellcheck disable=SC2016,SC2154 # inner shells expand their own variables; fit_flags comes from fit_helpers.bash
load fit_helpers

EVERY_7=(--set 'training.checkpoint_every=7 steps')

# write_bytes FILE ROWS COLUMNS: a NumPy array.
write_bytes() {
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' "{'descr': '|u1', 'fortran_order': False, 'shape': ($2, $3), }" >"$1"
    seq 999999 | head -c $(($2 * $3)) >>"$1"
}

# Its arrays are read in place, and shuffled an eighth at a time. An epoch is 29 steps.
write_streamed_job() {
    write_bytes x.npy 2000 2000
    write_bytes y.npy 2000 1
    cat >model.yaml <<'YAML'
device: cpu
memory_limit: 34MiB
data:
  train: {x: x.npy, y: y.npy}
  validation: 200
  target: y
  columns: {x: {type: array, divide: 57}, y: number}
  shuffle_buffer: 512KiB
model: [dense: 2, dropout: 0.1, dense: 1]
training: {epochs: 2, batch_size: 64, micro_batch: 16}
YAML
    succeeds check --threads 1
    stdout_has streamed
}

# Its table is parsed into a file in the cache. An epoch is 24 steps.
write_spilled_job() {
    awk 'BEGIN { print "a,b,c,y"; for (i = 0; i < 100000; i++) print i % 101 "," i % 89 "," i % 97 "," i % 101 - i % 89 }' \
        >table.csv
    cat >model.yaml <<'YAML'
device: cpu
memory_limit: 33MiB
data: {train: table.csv, validation: 2000, target: y, shuffle_buffer: 256KiB}
model: [dense: 2, dense: 1]
training: {epochs: 1, batch_size: 4096}
YAML
    succeeds check --threads 1
    stdout_has streamed
}

# The sanitizers' own memory counts as the process's.
stayed_within_mib() {
    [[ $(ldd "$TRAINER") == *libasan* ]] || json_holds ".peak_memory_bytes <= $1 * 1048576"
}

# in_cgroup CODE PROCESSORS MIB FLAG...: fits where /sys/fs/cgroup is a made-up tree of both versions.
in_cgroup() {
    unshare --map-root-user --mount true || skip "no user namespaces here to mount a made-up cgroup in"
    mkdir -p cgroup/cpu cgroup/memory
    echo "${2}00000 100000" >cgroup/cpu.max
    echo "${2}00000" >cgroup/cpu/cpu.cfs_quota_us
    echo 100000 >cgroup/cpu/cpu.cfs_period_us
    echo $(($3 << 20)) | tee cgroup/memory.max >cgroup/memory/memory.limit_in_bytes
    run "-$1" --separate-stderr unshare --map-root-user --mount sh -c 'mount --bind cgroup /sys/fs/cgroup && exec "$@"' \
        - "$TRAINER" fit --output out --device cpu --json "${@:4}"
}

@test "data that is read in place resumes exactly, even with memory to hold it" {
    write_streamed_job
    fits --output unbroken
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}"
    signal_at_rename TERM checkpoint.h5:3 "${EVERY_7[@]}" --set memory_limit=1GiB --threads 2
    stderr_has "from step 14"
    fits --json
    json_holds '.resumed_from_step == 36'
    stayed_within_mib 34
    same_run unbroken out
}

@test "a resume shuffles as the run did, whatever the buffer is now" {
    write_streamed_job
    fits --output unbroken
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}"
    fits --resume --set data.shuffle_buffer=1MiB
    h5diff unbroken/model.h5 out/model.h5 /weights
    fits --set data.shuffle_buffer=1MiB
    run -1 h5diff --quiet unbroken/model.h5 out/model.h5 /weights
}

@test "spilled data resumes exactly, and leaves nothing in the cache" {
    write_spilled_job
    fits --output unbroken
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}"
    fits --json
    json_holds '.resumed_from_step == 14'
    same_run unbroken out
    [[ -z $(find out -path 'out/cache/*') ]]
}

@test "a cache that cannot be written is exit 6" {
    write_spilled_job
    run -6 --separate-stderr sabotaged write 3 fail-on
    stderr_has out/cache
    stderr_has "No space left on device"
}

@test "data that changes while it is read in place is exit 3, and nothing of it is saved" {
    write_streamed_job
    pause_at_rename checkpoint.h5:1 "${EVERY_7[@]}" --json
    printf 9 | dd of=x.npy bs=1 seek=5000 conv=notrunc status=none
    continue_paused 3
    json_holds '.status == "failed" and (.error | contains("x.npy: changed while it was in use"))'
    [[ ! -e out/model.h5 ]]
    h5dump --dataset /state out/latest/checkpoint.h5 | grep -E '"step": ?7,'
    fits
    stderr_has "the data has changed"
}

@test "a batch that does not fit is split, but with batch_norm only on request" {
    write_classifier
    write_table table.csv 1250
    local wide=(--device cpu --set model.hidden.units=4000 --set training.batch_size=1000 --set training.epochs=1
        --set 'training.optimizer={sgd: 0.1}' --json)
    fits "${wide[@]}" --output whole
    json_holds '.peak_memory_bytes > 36 * 1048576'
    local whole=$output
    fits "${wide[@]}" --set memory_limit=36MiB
    stayed_within_mib 36
    json_holds ".metrics.val_loss / $whole.metrics.val_loss - 1 | fabs < 1e-5"

    sed -i '/name: hidden/a\  - batch_norm' model.yaml
    fit_exits 6 "${wide[@]}" --set memory_limit=36MiB
    [[ $stderr =~ set\ training.micro_batch\ to\ ([0-9]+) ]]
    fits "${wide[@]}" --set memory_limit=36MiB --set "training.micro_batch=${BASH_REMATCH[1]}"
}

# How a batch is cut shows in the last digits of the loss.
@test "a trained model takes training.micro_batch by itself, in place of the one that it was trained with" {
    write_classifier
    write_table table.csv 1250
    fits --device cpu --set model.hidden.units=4000 --set training.epochs=1 \
        --set training.batch_size=1000 --set training.micro_batch=1000
    local in_tens=(eval out --data table.csv --device cpu --json --set training.micro_batch=10)
    succeeds "${in_tens[@]}" --set training.batch_size=1000
    local with_batch_size=$output
    succeeds "${in_tens[@]}"
    json_holds ".metrics.loss == $with_batch_size.metrics.loss"
}

@test "validation that needs more memory than training is split, or refused before the first step" {
    printf 'a b,x\nb a,y\n%.0s' {1..16} >train.csv
    for _ in {1..32}; do printf '%s,x\n' "$(printf 'a %.0s' {1..2000})"; done >validation.csv
    cat >model.yaml <<'YAML'
device: cpu
data: {train: train.csv, validation: validation.csv, csv: {names: [words, class], delimiter: ','}, target: class, columns: {words: text}}
model: [embedding: {name: words_embedded, units: 256}, global_average_pool, dense: {units: 1, activation: sigmoid}]
training: {epochs: 1}
YAML
    fits --json --set memory_limit=48MiB # all 32 at once would take 62 MiB
    stayed_within_mib 48
    rm -r out
    fit_exits 6 --set memory_limit=48MiB --set model.words_embedded.units=4096
    stderr_has "raise memory_limit"
    [[ ! -e out ]]
}

@test "so is decoding" {
    head -n 40 "$ROOT/data/samples/weather.en" >weather.en
    head -n 40 "$ROOT/data/samples/weather.de" >weather.de
    cat >model.yaml <<'YAML'
device: cpu
data: {train: {en: weather.en, de: weather.de}, validation: 8, target: de, columns: {en: text, de: text}}
model: [embedding: 4, gru: {units: 8, return_sequences: true}, decoder: {name: out, units: 8, beam_width: 1, max_length: 4}]
training: {epochs: 1, metrics: [bleu]}
YAML
    succeeds check --json --threads 1
    local narrow
    narrow=$(jq .memory_bytes <<<"$output")
    succeeds check --json --threads 1 --set model.out.beam_width=64
    json_holds ".memory_bytes > $narrow"
    fits --json --set memory_limit="$narrow" --set model.out.beam_width=64
    json_holds '.metrics | has("val_bleu")'
    stayed_within_mib "$narrow / 1048576"
}

@test "threads and memory follow the cgroup" {
    write_classifier
    in_cgroup 0 1 1024
    json_holds '.threads == 1'
    in_cgroup 6 1 50 --set model.hidden.units=1000000
    stderr_has "memory_limit is 40.0 MiB by default"
}
