#!/usr/bin/env bats
# Training on several ranks: the same result as alone, and no rank left waiting.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load fit_helpers
load sales_helpers

KERAS=$ROOT/tests/fixtures/keras
COMPARE=$(dirname "$TRAINER")/tests/fixtures/compare_weights
LAUNCH=$BATS_TEST_DIRNAME/launch.sh
FIT=("$TRAINER" fit --threads 1 --output out "${fit_flags[@]}")
ASAN_OPTIONS+=:detect_leaks=0 # Open MPI keeps what it allocates

# launch_exits CODE ARGUMENT...: a job that hangs fails the test.
launch_exits() {
    run --separate-stderr timeout --kill-after 5 100 "$LAUNCH" "${@:2}"
    [[ $status == "$1" ]] || fail "mpirun ${*:2}: exit $status, not $1"
}

# ranks_fit COUNT FLAG...
ranks_fit() {
    launch_exits 0 -n "$1" "${FIT[@]}" "${@:2}"
}

# figures_match FOLDER: the steps and every metric in out/ are those of the run there, within rounding.
figures_match() {
    json_holds "$(<"$1/latest/summary.json") as \$alone | .steps == \$alone.steps and (.metrics | keys) == (\$alone.metrics | keys)
                and (.metrics | to_entries | all((.value - \$alone.metrics[.key] | fabs) <= 1e-4 * (1 + .value)))" \
        out/latest/summary.json
}

# Dropout, shuffling, and a last batch of one row, which leaves some ranks with none.
write_uneven_job() {
    write_restless_job
    sed -i '/batch_norm/d; s/validation: 40/validation: 39/' model.yaml
}

# fit_with_fault_on_rank_1 CODE N SIGNAL: of two ranks, the second is sent the signal while the first stands
# still at its Nth rename.
fit_with_fault_on_rank_1() {
    # shellcheck disable=SC2016 # for the ranks' own shells
    local noting='echo $$ >rank$OMPI_COMM_WORLD_RANK.pid; exec "$@"' flags=(--set 'training.checkpoint_every=7 steps')
    timeout --kill-after 5 100 "$LAUNCH" \
        -n 1 sh -c "$noting" sh env "LD_PRELOAD=$INJECTOR" FAULT_CALL=rename "FAULT_AT=$2" FAULT_MARK=struck \
        "FAULT_ACTION=$(kill -l STOP)" "${FIT[@]}" "${flags[@]}" : \
        -n 1 sh -c "$noting" sh "${FIT[@]}" "${flags[@]}" >job.out 2>job.err 3>&- &
    local job=$!
    until [[ -s rank0.pid && $(cut -d' ' -f3 "/proc/$(<rank0.pid)/stat") == T ]]; do
        kill -0 "$job"
        sleep 0.02
    done
    kill "-$3" "$(<rank1.pid)"
    kill -CONT "$(<rank0.pid)"
    status=0
    wait "$job" || status=$?
    output=$(<job.out) stderr=$(<job.err)
    [[ $status == "$1" ]] || fail "exit $status, not $1"
}

keras_fixtures_pass() {
    local name
    for name in mlp-rmsprop class-weights-frozen conv1d-residual lstm-adam gru-bidirectional two-inputs-two-targets; do
        rm -rf out
        ranks_fit "$1" "$KERAS/$name/model.yaml"
        "$COMPARE" "$KERAS/$name/start.h5" "$KERAS/$name/end.h5" out/model.h5
    done
}

@test "two ranks end where Keras did" {
    keras_fixtures_pass 2
}

@test "three ranks end where Keras did" {
    keras_fixtures_pass 3
}

@test "three ranks train a transformer as PyTorch does alone" {
    local peer=$ROOT/tests/fixtures/attention/torch-norm-first
    ranks_fit 3 "$peer/model.yaml"
    "$COMPARE" "$peer/start.h5" "$peer/end.h5" out/model.h5
}

@test "ranks with no rows change nothing, and only the first rank speaks" {
    write_uneven_job
    fits --output alone
    ranks_fit 3 --json
    json_holds '.ranks == 3 and .rows.train % 16 == 1'
    [[ $(grep -c '^epoch 1/' <<<"$stderr") == 1 ]] || fail "not one line for the first epoch"
    figures_match alone
}

@test "decoding is shared out, and its metrics are those of one process" {
    local job=("$ROOT/configs/translate.yaml" --set training.epochs=2 --set 'expect=[]')
    fits "${job[@]}" --output alone
    ranks_fit 3 "${job[@]}"
    figures_match alone
    json_holds '.metrics.val_bleu > 10' out/latest/summary.json
}

@test "micro-batches on each rank change nothing" {
    write_uneven_job
    fits --output alone
    ranks_fit 2 --set training.micro_batch=3
    figures_match alone
}

@test "gradients of several buckets, summed during the backward pass, change nothing" {
    write_classifier
    local clipping job
    for clipping in 'global_clipnorm: 1' 'clipnorm: 0.2, momentum: 0.9'; do
        job=(--set training.max_steps=3 --set "training.optimizer={sgd: {learning_rate: 0.1, $clipping}}"
            --set 'model=[dense: 520, dense: {units: 520, l2: 0.001}, dense: 520, dense: auto]')
        rm -rf alone out
        fits "${job[@]}" --output alone
        ranks_fit 3 "${job[@]}"
        figures_match alone
    done
}

@test "the model published with batch norm scores as the ranks said" {
    write_restless_job
    ranks_fit 2
    succeeds eval out --json
    json_holds "(.metrics.loss - $(jq .metrics.val_loss out/latest/summary.json) | fabs) < 1e-5"
}

@test "a signal to one rank stops all at a checkpoint, and the run resumes to the same bytes" {
    write_uneven_job
    ranks_fit 2 --output unbroken
    fit_with_fault_on_rank_1 143 4 TERM
    json_holds '.status == "interrupted" and .steps >= 14 and .steps <= 16' out/latest/summary.json
    ranks_fit 2
    same_run unbroken out
}

@test "killing one rank ends the job, which resumes on another number of ranks" {
    write_uneven_job
    fits --output alone
    fit_with_fault_on_rank_1 137 4 KILL
    [[ ! -e out/model.h5 ]] || fail "a model was published"
    ranks_fit 3
    events_hold 'any(.event == "resume")'
    latest_is 0001
    figures_match alone
}

@test "ranks that see different data, no data or another config stop together and say which" {
    write_classifier
    write_table other.csv 199
    launch_exits 3 -n 1 "${FIT[@]}" : -n 1 "${FIT[@]}" --set data.train=other.csv
    stderr_has "rank 1: its data differs from rank 0's"
    launch_exits 3 -n 2 "${FIT[@]}" : -n 1 "${FIT[@]}" --set data.train=absent.csv
    stderr_has "rank 2: "
    stderr_has absent.csv
    launch_exits 2 -n 1 "${FIT[@]}" : -n 1 "${FIT[@]}" --seed 5
    stderr_has "rank 1: its config differs"
    launch_exits 2 -n 1 "${FIT[@]}" : -n 1 "${FIT[@]}" absent.yaml
    stderr_has "rank 1: "
    launch_exits 2 -n 1 "${FIT[@]}" : -n 1 "${FIT[@]}" --no-such-flag
    stderr_has "rank 1: "
    [[ ! -e out/0001 ]] || fail "a run was started"
}

@test "divergence, a missed gate and a failed write end all ranks with their exit codes" {
    write_classifier
    launch_exits 5 -n 2 "${FIT[@]}" --set 'training.optimizer={sgd: 1e30}'
    launch_exits 4 -n 2 "${FIT[@]}" --set 'expect=[val_accuracy > 1]'
    launch_exits 6 -n 1 env "LD_PRELOAD=$INJECTOR" FAULT_CALL=rename FAULT_AT=3 FAULT_ACTION=fail FAULT_MARK=struck \
        "${FIT[@]}" : -n 1 "${FIT[@]}"
    [[ ! -e out/model.h5 ]] || fail "a model was published"
}

@test "without the MPI module, several ranks are an error and one process is not" {
    write_classifier
    cp "$TRAINER" trainer
    launch_exits 6 -n 2 ./trainer fit --output out
    stderr_has "there is no MPI module"
    [[ ! -e out ]] || fail "a run was started"
    ./trainer fit --output out --quiet
}

@test "two hosts give the bytes that two ranks on one host do" {
    unshare --map-root-user --net --mount sh -c 'mount -t tmpfs none /run && ip link add type veth' ||
        skip "this system does not allow network namespaces"
    write_uneven_job
    ranks_fit 2 --output near
    timeout --kill-after 5 100 "$BATS_TEST_DIRNAME/two_hosts.sh" "${FIT[@]}"
    same_run near out
    (($(<received.txt) > 10000)) || fail "the ranks did not use the network"
}

@test "folds, weights and calibration give the figures of one process" {
    write_folded_job sold
    local job=(--set training.calibrate=true --set data.weight=chance --set training.epochs=2)
    fits --output alone "${job[@]}"
    ranks_fit 2 "${job[@]}"
    figures_match alone
}

@test "ranks widen a forecast, and report on its series, as one process does" {
    write_forecaster
    fits --output alone --set training.max_steps=20
    ranks_fit 2 --set training.max_steps=20
    figures_match alone
    [[ $(grep -o '<bdi>s[0-9]</bdi> <small>the [a-z]*' out/latest/report.html) == "$(grep -o '<bdi>s[0-9]</bdi> <small>the [a-z]*' alone/latest/report.html)" ]]
}
