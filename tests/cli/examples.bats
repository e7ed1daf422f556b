#!/usr/bin/env bats
# The configs in configs/ do what they say. Those meant for a GPU are narrowed first.
# shellcheck disable=SC2154 # the helpers set fit_flags
load fit_helpers

CONFIGS=$ROOT/configs

@test "forecast: the full stack is planned, and a narrow one learns" {
    succeeds check "$CONFIGS/forecast.yaml" --json --set memory_limit=4GiB
    json_holds '.parameters == 27683329'
    fits "$CONFIGS/forecast.yaml" --set=model.{0,1,3,4,6,7}.units=8 --set training.batch_size=32 \
        --set training.epochs=3 --set 'training.optimizer={adam: 0.01}' --json
    json_holds '.metrics.val_rmse < 35' # always answering the mean gives over 50
    succeeds predict out "$ROOT/data/samples/load.csv" --last
    [[ ${#lines[@]} == 2 && ${lines[0]} == origin,step,load ]] || fail "not one forecast"
}

@test "docks: 48 inputs and four classes" {
    fits "$CONFIGS/docks.yaml" --json
    json_holds '.published and .epochs == 50'
    succeeds check "$CONFIGS/docks.yaml" --json
    json_holds '.parameters == 49 * 50 + 51 * 100 + 101 * 4'
}

@test "discs: pictures and targets from separate files" {
    fits "$CONFIGS/discs.yaml" --json
    json_holds '.published and .metrics.val_r2 >= 0.95'
}

@test "resnet: blocks repeat, and learn" {
    fits "$CONFIGS/resnet.yaml" --json
    json_holds '.published and .metrics.val_r2 >= 0.95'
}

@test "translate: a sentence comes out, whatever stands beside it" {
    fits "$CONFIGS/translate.yaml"
    head -1 "$ROOT/data/samples/weather.en" >alone.en
    { cat alone.en && head -4 "$ROOT/data/samples/weather.en" | paste -sd' '; } >beside.en
    succeeds predict out '{english: alone.en}'
    stdout_is german "$(head -1 "$ROOT/data/samples/weather.de")"
    succeeds predict out '{english: beside.en}'
    [[ ${lines[1]} == "$(head -1 "$ROOT/data/samples/weather.de")" ]] || fail "its neighbour changed it"
}

@test "video: frames become sentences, and eval agrees" {
    fits "$CONFIGS/video.yaml" --json
    json_holds '.published and .metrics.val_bleu >= 90'
    succeeds eval out "${fit_flags[@]}" --json
    json_holds ".metrics.bleu == $(jq .metrics.val_bleu out/latest/summary.json)"
}

@test "sign: the full model is planned, and a narrow one takes steps" {
    succeeds check "$CONFIGS/sign.yaml" --json --set memory_limit=4GiB
    json_holds '.parameters == 120222233 and .memory_bytes <= 4 * 1024 * 1024 * 1024'
    fits "$CONFIGS/sign.yaml" --set=model.alexnet.layers.conv{1,2,3,4,5}.filters=8 \
        --set=model.alexnet.layers.fc{6,7}.units=16 --set=model.{encoder,decoder}.units=16 \
        --set 'data.columns.frames.size=[67, 67]' --set 'training.optimizer={adam: 0.01}' \
        --set training.max_steps=30 --json
    json_holds '.steps == 30 and .metrics.val_perplexity < 6' # guessing among the nine tokens gives 9
}
