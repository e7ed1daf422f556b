#!/usr/bin/env bats
# Video files, from `init` to `predict`. tests/fixtures/videos/make.py says what each one holds.
# shellcheck disable=SC2154 # bats's `run` sets output and stderr
load helpers

VIDEOS=$ROOT/tests/fixtures/videos

setup() {
    [[ -e $(dirname "$TRAINER")/trainer-video.so ]] || skip "the video module was not built"
    common_setup
    mkdir -p clips/counting clips/stripes
    cp "$VIDEOS"/counters/h264.* "$VIDEOS"/counters/*.webm clips/counting
    cp "$VIDEOS"/colours/* clips/stripes
}

@test "a folder a class of videos trains as init writes it, and one file is predicted" {
    touch clips/stripes/cover.jpg
    succeeds init clips
    stderr_has "clips is read as videos, so its 1 images are left out"
    stdout_has "video: {type: frames, size: [16, 16], sample: 8}"
    echo "$output" >model.yaml
    succeeds fit --set training.epochs=12 --set training.batch_size=4
    cp "$VIDEOS/counters/hevc.mp4" new.MP4
    succeeds predict runs/model new.MP4 --keep video
    stdout_has "new.MP4,counting,"
    mv new.MP4 upload
    succeeds predict runs/model upload
    [[ ${lines[1]} == counting,* ]] || fail "a video is not known without its ending"
    succeeds predict runs/model "$VIDEOS/counters/[ox]*"
    [[ $(column label <<<"$output") == $'counting\ncounting' ]] || fail "not two answers"
}

@test "init knows a table of video paths, and its model takes a file under any heading" {
    printf '%s\n' clips/*/* | awk 'BEGIN { print "file,sentence" } { print $0 ",this is clip " NR " of them all" }' >table.csv
    succeeds init table.csv --target sentence
    stdout_has "file: {type: frames, size: [16, 16], fps: 8, max_length: 100}"
    echo "$output" >model.yaml
    succeeds fit --set training.epochs=1
    succeeds predict runs/model clips/counting/h264.avi
    [[ ${lines[0]} == sentence ]] || fail "no sentence"
    exits 3 init table.csv --target file
    stderr_has "holds videos"
}

@test "init gives videos a branch beside other columns" {
    printf '%s\n' clips/*/* | awk -F/ 'BEGIN { print "file,light,kind" } { print $0 "," NR % 3 / 2 "," $2 }' >table.csv
    succeeds init table.csv --target kind
    stdout_has "from: input_1"
}

@test "one photograph is predicted as it is in a folder" {
    mkdir -p photos/a photos/b one
    cp "$ROOT"/tests/fixtures/images/greys/[12].* photos/a
    cp "$ROOT"/tests/fixtures/images/blocks/* photos/b
    cp "$(find photos/b -name '*.jpg' | head -1)" one/photo.jpg
    echo '{data: {train: photos, target: label, columns: {image: {type: image, size: 2}}},
           model: [flatten, dense: {units: auto, activation: softmax}], training: {epochs: 1}}' >model.yaml
    succeeds fit
    succeeds predict runs/model one/photo.jpg
    stdout_is "$(trainer predict runs/model one)"
}

@test "a broken video is one line of ours, with nothing from FFmpeg" {
    { head -c -40 "$VIDEOS/counters/h264.mp4" && printf '\377%.0s' {1..40}; } >clips/counting/damaged.mp4
    echo '{data: {train: clips, target: label}, model: [time_distributed: {layers: flatten}, gru: 2, dense: auto]}' >model.yaml
    exits 3 check --device cpu
    stderr_has "damaged.mp4: the video is broken"
    [[ $stderr != *$'\n'* ]] || fail "more than one line"
}

@test "without the module, a video says what to install and folders of frames still work" {
    export TRAINER_MODULES=$PWD
    succeeds preview "$ROOT/configs/sign.yaml" --set data.columns.frames.size=2
    echo '{data: {train: clips, target: label}, model: [dense: auto]}' >model.yaml
    exits 6 check
    stderr_has "trainer-video.so is not in"
    stderr_has "install libavformat-dev and libswscale-dev"
}

@test "sign_pretrained: with a tiny backbone and a narrow transformer, it learns its three sentences" {
    HF_HUB_OFFLINE=1 succeeds fit "$ROOT/configs/sign_pretrained.yaml" --output out --threads 1 --json \
        --set "model.frames.layers.resnet.model=$ROOT/tests/fixtures/pretrained/timm-resnet" \
        --set model.projection.units=16 --set=model.{encoder,decoder}.{layers=1,intermediate_dim=16,dropout=0} \
        --set data.columns.video.fps=4 --set 'training.optimizer={adam: 0.02}' --set 'training.validate_every=100 epochs'
    json_holds '.metrics.val_wer == 0'
    succeeds predict out "$ROOT/data/samples/signs/video2.mp4"
    stdout_is sentence "up then left then down"
}
