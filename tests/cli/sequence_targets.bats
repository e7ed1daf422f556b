#!/usr/bin/env bats
# Targets that are sequences without a decoder: a class for each token, and CTC.
# shellcheck disable=SC2154 # the helpers set fit_flags, output and lines
load fit_helpers

TAGS=$ROOT/configs/tags.yaml GLOSSES=$ROOT/configs/glosses.yaml
SAMPLES=$ROOT/data/samples TORCH=$ROOT/tests/fixtures/torch
COMPARE=$(dirname "$TRAINER")/tests/fixtures/compare_weights
VIDEOS="{video: '$SAMPLES/gestures.h5:/video', length: '$SAMPLES/gestures.h5:/length'}"
ASAN_OPTIONS+=:detect_leaks=0 # Open MPI keeps what it allocates

# write_tagger [INPUT_OPTIONS [TARGET_OPTIONS]]: model.yaml for t.csv, whose labels are its words in capitals.
write_tagger() {
    printf '%s\n' words,labels 'a b c,A B C' 'b a,B A' 'c c a b,C C A B' >t.csv
    cat >model.yaml <<YAML
data:
  train: t.csv
  target: labels
  columns: {words: {type: text${1:+, $1}}, labels: {type: text, aligned: true${2:+, $2}}}
model: [embedding: 4, dense: auto]
training: {optimizer: {adam: 0.1}, epochs: 30}
YAML
}

# same_figures A B: of two output folders, within rounding.
same_figures() {
    json_holds "$(jq .metrics "$1/latest/summary.json") as \$other | .metrics | to_entries
                | length > 2 and all((.value - \$other[.key] | fabs) <= 1e-4 * (1 + .value))" "$2/latest/summary.json"
}

# survives_being_divided CONFIG: by micro-batches, by ranks and by an interruption.
survives_being_divided() {
    local job=("$1" --set training.epochs=2 --set 'expect=[]' --set 'training.checkpoint_every=7 steps')
    fits "${job[@]}" --output whole
    fits "${job[@]}" --output parts --set training.micro_batch=3
    same_figures whole parts
    timeout --kill-after 5 100 "$BATS_TEST_DIRNAME/launch.sh" -n 2 "$TRAINER" fit "${job[@]}" "${fit_flags[@]}" --output ranks
    same_figures whole ranks
    signal_at_rename TERM checkpoint.h5:1 "${job[@]}"
    fits "${job[@]}" --json
    json_holds '.resumed_from_step > 0'
    same_run whole out
}

@test "tags: each word gets its label, from the model, its int8 form and folds" {
    fits "$TAGS" --json
    json_holds '.published and .metrics.val_f1 >= 0.98'
    grep -q 'Confusion matrix' out/latest/report.html
    printf 'request\nto oslo from new york tomorrow\n""\na train to bonn\n' >new.csv
    succeeds quantize out -o small.h5
    fits "$TAGS" --output folds --set training.folds=2
    for model in out small.h5 folds; do
        succeeds predict $model new.csv
        stdout_is labels 'O TO O FROM FROM DAY' '""' 'O O O TO'
        stderr_has "new.csv:3: column 'request' has no token to label (it gets no prediction)"
    done
    succeeds inspect out --json
    json_holds '.targets.labels.classes == ["O", "FROM", "DAY", "TO"]'
    succeeds export out -o tags.onnx
    stdout_has 'float32 [batch, request_steps, 4]'
    exits 2 explain out
    fit_exits 2 "$TAGS" --set training.calibrate=true
    stderr_has "'labels' has one for each token"
}

@test "tags: micro-batches, ranks and resuming change nothing" {
    survives_being_divided "$TAGS"
}

@test "labels are cut and reversed with their text, and written in its order" {
    write_tagger 'reverse: true, max_length: 3'
    succeeds preview model.yaml
    stdout_is input.0,input.1,input.2,labels.0,labels.1,labels.2 6,5,4,2,1,0 4,5,,0,1, 4,6,6,0,2,2
    fits
    succeeds predict out t.csv
    stdout_is labels 'A B C' 'B A' 'C C A'
    stderr_has "longer than its max_length in 1 of the rows, which are cut"
}

@test "of two labels the rarer is the positive one, and one unit is enough" {
    write_tagger
    printf '%s\n' words,labels 'a b c,O NAME O' 'c a,O O' >t.csv
    fits --set 'training.metrics=[recall, auc]' --set training.class_weight=balanced --json
    json_holds '.metrics.recall == 1 and .metrics.auc == 1'
    succeeds inspect out --json
    json_holds '.targets.labels.classes == ["O", "NAME"] and .layers[-1].shape == [3, 1]'
    succeeds predict out t.csv
    stdout_is labels 'O NAME O' 'O O'
}

@test "a row with too few labels or a new one is named" {
    write_tagger
    fits
    printf '%s\n' words,labels 'a,A' 'a b c,A B' >short.csv
    exits 3 check model.yaml --set data.train=short.csv
    stderr_has "short.csv:3: the labels of 'labels' number 2 here, but the tokens of 'words' number 3"
    exits 3 eval out --data short.csv
    stderr_has "short.csv:3: the labels of"
    printf '%s\n' words,labels 'a b,A D' >new.csv
    exits 3 eval out --data new.csv
    stderr_has "new.csv:2: column 'labels' has the label 'D', which no training row has"
}

@test "what would part labels from their words is refused" {
    refused() {
        write_tagger "$1" "$2"
        exits 2 check model.yaml "${@:4}"
        stderr_has "$3"
    }
    refused 'tokenize: bpe' '' "'words' is cut into subwords"
    refused 'drop: a' '' "'words' drops some"
    refused 'aligned: true' '' "'aligned' is for a target"
    refused '' 'max_length: 2' "give 'max_length' to the input instead"
    refused '' 'min_count: 2' "remove 'min_count'"
    refused '' '' "but there are 0 of those" --set data.columns.words=category
    refused '' '' "keep every step" --set 'model=[embedding: 4, conv1d: {filters: 2, kernel_size: 2}, dense: auto]'
}

# Its config's gates hold the loss and the metrics that PyTorch and scikit-learn gave.
ends_as_torch() {
    fits "$TORCH/$1/model.yaml"
    "$COMPARE" "$TORCH/$1/start.h5" "$TORCH/$1/end.h5" out/model.h5
}

@test "labels: three steps end as in PyTorch, with scikit-learn's accuracy and f1" {
    ends_as_torch labels
}

@test "ctc: three steps end as in PyTorch, and the examples with too few steps are counted" {
    ends_as_torch ctc
    stderr_has "3 of the 18 training examples have too few steps for their tokens of 'y'"
    succeeds eval out
    stderr_has "3 of the 18 validation examples have too few steps"
    succeeds predict out "$TORCH/ctc/data.h5"
    diff "$TORCH/ctc/answers.csv" - <<<"$output"
}

@test "glosses: frames become words, from the model and its int8 form" {
    fits "$GLOSSES" --json
    json_holds '.published and .metrics.val_wer <= 0.05 and .warnings == []'
    grep -q Samples out/latest/report.html
    succeeds eval out "${fit_flags[@]}" --json
    json_holds ".metrics.wer == $(jq .metrics.val_wer out/latest/summary.json)"
    succeeds quantize out -o small.h5
    for model in out small.h5; do
        succeeds predict $model "$VIDEOS"
        [[ ${lines[1]} == "$(sed -n '1s/ then//gp' "$SAMPLES/gestures.txt")" ]] || fail "not the first video's glosses"
    done
    succeeds inspect out
    stdout_has "glosses is learnt with ctc and scored by wer"
    succeeds export out -o glosses.onnx
    stdout_has 'float32 [batch, video_steps, 8]'
    grep -aq '"blank_token": 0' glosses.onnx
}

@test "glosses: micro-batches, ranks and resuming change nothing" {
    survives_being_divided "$GLOSSES"
}

@test "ctc and a decoder learn side by side, from subwords" {
    cat >model.yaml <<YAML
data:
  train: {english: $SAMPLES/weather.en, german: $SAMPLES/weather.de}
  validation: 0.1
  input: english
  target: {sky: sky, german: german}
  columns:
    english: {type: text, tokenize: bpe}
    sky: {type: text, from: english, drop: 'there|will|be|in|the|at|on|a|of'}
    german: text
model:
  - embedding: 24
  - gru: {name: steps, units: 24, bidirectional: true, return_sequences: true}
  - dense: {name: sky, units: auto}
  - decoder: {name: german, from: steps, units: 32, max_length: 20}
training: {loss: {sky: ctc}, loss_weights: {sky: 0.2}, metrics: [wer], optimizer: {adam: 0.01}, batch_size: 16, epochs: 10}
expect: [val_sky_wer <= 0.02, val_german_wer <= 0.02]
YAML
    fits
    echo "there will be a lot of fog in the south tomorrow" >new.en
    succeeds predict out '{english: new.en}'
    stdout_is sky,german 'lot fog south tomorrow,morgen gibt es im süden viel nebel'
    [[ $(grep -c 'dd dir=auto>[^<]*gibt es' out/latest/report.html) == 8 ]] || fail "the report lacks the decoder's samples"
}

@test "ctc refuses to train when no example has enough steps" {
    printf 'x,y\na,b c\nb,c c\n' >table.csv
    echo '{data: {train: table.csv, target: y, columns: {x: text, y: text}}, model: [embedding: 4, dense: auto],
           training: {loss: ctc}}' >model.yaml
    fit_exits 3
    stderr_has "every training example has too few steps"
}

@test "what ctc cannot do is refused" {
    refused() {
        exits 2 check "$GLOSSES" --set "$1"
        stderr_has "$2"
    }
    refused training.folds=2 "cannot be done with sentences"
    refused training.metrics=perplexity "which ctc does not give"
    refused model.1.return_sequences=false "ctc needs [steps, 8] for the tokens of 'glosses'; keep the steps"
    refused model.2.units=7 "end with 'dense: {units: auto}'"
    refused 'model.2={decoder: 8}' "decoder 'decoder_1' is trained with categorical_crossentropy"
    refused data.columns.glosses=category "ctc is for a target whose column is of type 'text'"
    refused training.loss=categorical_crossentropy "unless training.loss is ctc"
}
