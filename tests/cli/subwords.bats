#!/usr/bin/env bats
# Models of subwords, as users see them: in whole words.
# shellcheck disable=SC2154 # the helpers set fit_flags
load fit_helpers

JOB=("$ROOT/configs/translate.yaml" --set 'data.columns.english={type: text, tokenize: bpe}'
    --set 'data.columns.german={type: text, tokenize: bpe, max_tokens: 340}' --set model.2.max_length=20)

@test "a decoder learns subwords, and writes and is scored in words" {
    fits "${JOB[@]}" --set training.epochs=20 --set training.early_stopping.patience=20 --set 'training.metrics=[bleu, wer]'
    grep -q '<b>[a-z ]* gibt es [a-zü ]*</b>' out/latest/report.html
    echo "there will be rain at the weekend" >new.en
    succeeds quantize out -o small.h5
    for model in out small.h5; do
        succeeds predict $model '{english: new.en}'
        stdout_is german "am wochenende gibt es regen"
    done
    succeeds inspect out
    stdout_has "340 subwords"
    succeeds export out -o model.onnx
    grep -aq '"merges": \["e n", ' model.onnx
}

@test "an interrupted run learns the same merges again, and resumes" {
    local job=("${JOB[@]}" --set training.epochs=2 --set 'expect=[]' --set 'training.checkpoint_every=7 steps')
    fits "${job[@]}" --output whole
    signal_at_rename TERM checkpoint.h5:1 "${job[@]}"
    fits "${job[@]}" --json
    json_holds '.resumed_from_step > 0'
    same_run whole out
}
