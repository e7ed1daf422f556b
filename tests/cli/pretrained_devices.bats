#!/usr/bin/env bats
# Pretrained backbones on a GPU, and on several ranks.
# shellcheck disable=SC2154 # bats's `run` sets status
load gpu_helpers
load pretrained_helpers

@test "a GPU trains from kept features, and through a backbone, as the CPU does" {
    for job in "text:minilm, trainable: false" "photo:dinov2"; do
        write_job "${job%%:*}" "pretrained: {model: fixtures/${job#*:}}"
        succeeds fit model.yaml --json --device cpu --set training.epochs=1
        loss=$(figure val_loss)
        succeeds fit model.yaml --json --device cuda --set precision=fp32 --set training.epochs=1 --restart
        figure_is val_loss "$loss"
    done
}

@test "ranks spell out sentences from kept frames as one process does" {
    needs_shim
    write_job clip "time_distributed: [pretrained: {model: fixtures/vit, trainable: false}]" "label: text"
    succeeds fit model.yaml --json --device cpu --set training.loss=ctc
    loss=$(figure val_loss) errors=$(figure val_wer)
    ASAN_OPTIONS+=:detect_leaks=0 run timeout --kill-after 5 100 "$BATS_TEST_DIRNAME/launch.sh" -n 2 "$TRAINER" fit \
        model.yaml --device cpu --set training.loss=ctc --output ranks
    [[ $status == 0 ]] || fail "mpirun: exit $status"
    output=$(<ranks/latest/summary.json)
    figure_is val_loss "$loss"
    figure_is val_wer "$errors"
}
