#!/usr/bin/env bats
# trainer import, on files that Keras 2.15 and 3.16 wrote (make import-fixtures). Beside each model, NAME.data.h5
# has synthetic inputs input_N and Keras's predictions keras_0. make test-interop covers every layer.
load helpers

FILES=$ROOT/tests/fixtures/import
TWO=$FILES/keras3/two_inputs
SAVED=$FILES/keras2/two_inputs.saved # without its saved_model.pb, which is large and never read
TWO_COLUMNS=(--input input_0 --input input_1)

# predicts_as_keras FILE FLAG...
predicts_as_keras() {
    succeeds import "$FILES/$1" -o model.h5 --target keras_0 --loss mse "${@:2}"
    succeeds eval model.h5 --data "$FILES/${1%.*}.data.h5" --expect 'loss < 1e-11'
}

# scores_as_keras FILE FLAG...
scores_as_keras() {
    local data=$FILES/${1%.*}.data.h5
    succeeds import "$FILES/$1" -o model.h5 --target target_0 "${@:2}"
    succeeds eval model.h5 --data "$data" --json
    json_holds "(.metrics.loss - $(h5dump -m %.7f -a /loss "$data" | awk '/\(0\)/ { print $2 }') | fabs) < 1e-5"
}

# edited FROM TO: edited.h5 is a Keras 2 file with that text replaced by another of the same length.
edited() {
    LC_ALL=C sed "s/$1/$2/" "$FILES/keras2/two_inputs.h5" >edited.h5
}

# refused FILE TEXT FLAG...
refused() {
    exits 3 import "$1" -o model.h5 "${@:3}"
    stderr_has "$2"
    [[ ! -e model.h5 ]]
}

@test "a functional model with two inputs, from a .keras file" {
    predicts_as_keras keras3/two_inputs.keras "${TWO_COLUMNS[@]}"
}

@test "the same from a Keras 2 .h5 file, with inputs given by name" {
    predicts_as_keras keras2/two_inputs.h5 --input series=input_1 --input image=input_0
}

@test "time-distributed layers and models, from a Keras 3 .h5 file" {
    predicts_as_keras keras3/time_distributed.h5 --input input_0
}

@test "models within the model, partly frozen, with one name used twice" {
    predicts_as_keras keras2/nested.h5 --input input_0
    succeeds import "$FILES/keras2/nested.h5" -o model.h5 --json
    stderr_has "layer 'dense' of 'base' is named 'dense_2' here"
    json_holds '[.layers[].trainable] == [false, true, true, false, false, true, true]'
}

@test "an open first axis takes any length" {
    predicts_as_keras keras3/open_steps.keras --input input_0
    printf 'input_0\n1 2 3 4 5 6 7 8 9 1 2 3\n' >four_steps.csv
    succeeds predict model.h5 four_steps.csv
    [[ ${#lines[@]} == 2 ]]
}

@test "open axes that the layers join must be equally long" {
    predicts_as_keras keras3/open_pair.keras "${TWO_COLUMNS[@]}"
    printf 'input_0,input_1\n1 2 3 4,1 2 3 4 5 6\n' >even.csv
    succeeds predict model.h5 even.csv
    [[ ${lines[0]} == keras_0.0.0,keras_0.0.1,keras_0.1.0,keras_0.1.1 ]]
    printf 'input_0,input_1\n1 2 3 4,1 2 3\n' >uneven.csv
    exits 3 predict model.h5 uneven.csv
    stderr_has "as many steps in 'b' as in 'a', but they have 1 and 2"
}

@test "--shape fixes an open axis, and must suit the input" {
    predicts_as_keras keras3/open_steps.keras --input input_0 --shape 7,3
    exits 2 import "$FILES/keras3/open_steps.keras" -o other.h5 --shape 7,4
    stderr_has "has the shape (None, 3)"
    exits 2 import "$FILES/keras3/open_steps.keras" -o other.h5 --shape 7,x
}

@test "layers keep their names, and the loss is the compiled one" {
    succeeds import "$TWO.keras" -o model.h5 "${TWO_COLUMNS[@]}" --target target_0
    succeeds inspect model.h5 --json
    json_holds '[.layers[].name] | sort == ["amount", "both", "edges", "first", "flat", "hidden", "leak", "pool", "second"]'
    scores_as_keras keras3/two_inputs.keras "${TWO_COLUMNS[@]}"
}

@test "logits stay logits, and labels may be indices or one-hot" {
    succeeds import "$FILES/keras3/logits.keras" -o model.h5 --input a,b,c,d --target y
    printf 'a,b,c,d,y\n9,0,0,0,2\n0,9,0,0,0\n' >indices.csv
    printf 'a,b,c,d,y\n9,0,0,0,0 0 1\n0,9,0,0,1 0 0\n' >one_hot.csv
    succeeds predict model.h5 indices.csv
    stdout_has ,-
    succeeds eval model.h5 --data indices.csv --json
    local metrics
    metrics=$(jq -c .metrics <<<"$output")
    succeeds eval model.h5 --data one_hot.csv --json
    json_holds ".metrics == $metrics and (.metrics | has(\"accuracy\"))"
    printf '0,0,0,0,3\n' >>indices.csv
    exits 3 eval model.h5 --data indices.csv
    stderr_has "indices.csv:4: column 'y' must be a class's index, from 0 to 2, but is 3"
}

@test "an imported model can be quantized and exported" {
    succeeds import "$TWO.keras" -o model.h5 "${TWO_COLUMNS[@]}" --target target_0
    succeeds quantize model.h5 --data "$TWO.data.h5" --tolerance 5% -o small.h5
    succeeds export small.h5 -o small.onnx --json
    json_holds '[.inputs[].name] == ["image", "series"]'
    grep -q DequantizeLinear small.onnx
    succeeds export small.h5 -o signed.onnx --signed-weights
    run -1 cmp small.onnx signed.onnx
}

@test "a SavedModel folder" {
    predicts_as_keras keras2/two_inputs.saved "${TWO_COLUMNS[@]}"
}

# tests/interop/keras_trained.py trained it. The noise in its amounts gives an mse of 0.09, and their variance is 1.8.
@test "a trained SavedModel goes to int8 within 1%, and on to ONNX" {
    local trained=$FILES/keras2/trained inputs=(--input image=frames --input series=readings) limit
    succeeds import "$trained.saved/" -o model.h5 "${inputs[@]}" --target keras --loss mse
    succeeds eval model.h5 --data "$trained.data.h5" --expect 'loss < 1e-11'
    succeeds import "$trained.saved/" -o model.h5 "${inputs[@]}" --target amount
    succeeds eval model.h5 --data "$trained.data.h5" --expect 'mse < 0.15' --json
    limit=$(jq '.metrics.mse * 1.01' <<<"$output")
    succeeds quantize model.h5 --data "$trained.data.h5" --tolerance 1% -o small.h5
    succeeds eval small.h5 --data "$trained.data.h5" --expect "mse <= $limit"
    succeeds export small.h5 -o small.onnx
    grep -q DequantizeLinear small.onnx
}

@test "steps that are masked before, after and within a sequence are skipped, by the loss too" {
    predicts_as_keras keras2/tagger.h5 --input input_0
    scores_as_keras keras2/tagger.h5 --input input_0
}

@test "a decoder starts from its encoder's state" {
    predicts_as_keras keras3/seq2seq.keras "${TWO_COLUMNS[@]}"
    scores_as_keras keras3/seq2seq.keras "${TWO_COLUMNS[@]}"
}

@test "the cells of early Keras 2, and cuDNN's" {
    predicts_as_keras keras2/first_keras_2.h5 --input input_0
    predicts_as_keras keras2/cudnn.h5 --input input_0
}

@test "ResNet's preprocess_input, which reverses the channels" {
    predicts_as_keras keras2/transfer_resnet50.h5 --input input_0
}

@test "--print-config gives a config that trains on from Keras's weights" {
    succeeds import "$TWO.keras" -o model.h5 "${TWO_COLUMNS[@]}" --target keras_0 --print-config
    mkdir elsewhere
    echo "$output" >elsewhere/tune.yaml
    succeeds fit elsewhere/tune.yaml --set "data.train=$TWO.data.h5" --set training.optimizer=sgd --json
    json_holds '.steps == 10 and .metrics.loss < 1e-10'
}

@test "columns that suit no input are bad usage" {
    exits 2 import "$TWO.keras" -o model.h5 --input picture=x
    stderr_has "the model has 'image', 'series'"
    exits 2 import "$TWO.keras" -o model.h5 --input series=a,b
    stderr_has "names 2 columns for the input 'series' of shape [6, 3]"
    exits 2 import "$TWO.keras" -o model.h5 --loss hinge
    [[ ! -e model.h5 ]]
}

@test "data of another shape is refused" {
    succeeds import "$TWO.keras" -o model.h5 --input input_1 --input input_0
    exits 3 predict model.h5 "$TWO.data.h5"
    stderr_has "has cells of shape [6, 3], but the model takes [8, 8, 2]"
}

@test "what cannot be honoured is refused by name" {
    refused "$FILES/keras3/threshold.keras" "(ReLU) has threshold=0.5"
    edited '"activation": "relu"' '"activation":  "glu"'
    refused edited.h5 "layer 'hidden' (Dense) has activation=\"glu\""
    edited '"time_major": false' '"time_major":  true'
    refused edited.h5 "layer 'first' (LSTM) has time_major=true"
    edited '"class_name": "Flatten"' '"class_name":  "Lambda"'
    refused edited.h5 "nothing in a file is ever run"
}

@test "a refusal lists every obstacle, and one that recurs only once" {
    edited '"stateful": false' '"stateful":  true'
    LC_ALL=C sed -i 's/"stateful": false/"stateful":  true/; s/"class_name": "Flatten"/"class_name":  "Lambda"/' edited.h5
    refused edited.h5 "edited.h5 has 2 obstacles: [1] layer 'first' (LSTM) has stateful=true"
    stderr_has "(likewise 1 more) [2] layer 'flat' (Lambda) stands for Python code"
}

@test "what only training uses is left out with a warning, which --strict makes an error" {
    edited '"recurrent_dropout": 0.0' '"recurrent_dropout": 0.5'
    exits 2 import edited.h5 -o model.h5 --strict
    [[ ! -e model.h5 ]]
    succeeds import edited.h5 -o model.h5
    stderr_has "recurrent_dropout acts only in training"
}

@test "training=False in a call of Keras 2 gets a warning, unless training would change nothing" {
    local file=$FILES/keras2/transfer_resnet50.h5
    succeeds import "$file" -o model.h5 --loss mse --strict
    LC_ALL=C sed 's/"trainable": false/"trainable": true /g' "$file" >thawed.h5
    succeeds import thawed.h5 -o model.h5
    stderr_has "is called with training=False, which is left out"
}

@test "weights that disagree with the layers are refused" {
    edited '"units": 5' '"units": 6'
    refused edited.h5 "hidden"
    edited '"use_bias": true' '"use_bias":false'
    refused edited.h5 "more weights for layer 'edges'"
}

@test "files that hold no Keras model are named for what they are" {
    refused absent.keras "cannot read absent.keras"
    refused "$FILES" "is a folder, but no SavedModel"
    refused "$TWO.data.h5" "describes no model"
    refused "$BATS_TEST_FILENAME" "neither a .keras nor an .h5 file"
    succeeds import "$TWO.keras" -o ours.h5
    refused ours.h5 "needs no import"
}

# tests/interop/keras_models.py wrote this one under keras==2.13.1.
@test "a .keras file of Keras 2.13, with its other layout" {
    predicts_as_keras keras2.13/two_inputs.keras "${TWO_COLUMNS[@]}"
}

@test "the Keras file is never overwritten, and a failure leaves an older model as it was" {
    cp "$TWO.keras" mine.keras
    exits 2 import mine.keras -o ./mine.keras
    cmp mine.keras "$TWO.keras"
    echo older >model.h5
    exits 3 import "$FILES/keras3/threshold.keras" -o model.h5
    [[ $(<model.h5) == older ]]
}

@test "neither is data, nor another Keras file, but an earlier import is" {
    for file in "$TWO.data.h5" "$FILES/keras2/two_inputs.h5"; do
        cp "$file" mine.h5
        exits 2 import "$TWO.keras" -o mine.h5
        stderr_has "would replace an HDF5 file that is no model of trainer's"
        cmp mine.h5 "$file"
    done
    succeeds import "$TWO.keras" -o model.h5
    succeeds import "$TWO.keras" -o model.h5
}

@test "a file that is cut short is refused" {
    local file size bytes
    for file in "$TWO.keras" "$FILES/keras2/two_inputs.h5"; do
        size=$(wc -c <"$file")
        for bytes in 0 7 2000 $((size / 2)) $((size - 1)); do
            head -c "$bytes" "$file" >short
            refused short short
        done
    done
}

# overwrite FILE OFFSET COUNT: with bytes of all ones.
overwrite() {
    head -c "$3" /dev/zero | tr '\0' '\377' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "damage to a .keras file fails its checksum" {
    cp "$TWO.keras" damaged.keras
    overwrite damaged.keras $(($(wc -c <damaged.keras) - 3000)) 4
    refused damaged.keras "fails its checksum"
}

@test "a SavedModel that is cut short, damaged or without Keras's metadata is refused" {
    local file
    for file in keras_metadata.pb variables/variables.index variables/variables.data-00000-of-00001; do
        rm -rf folder && cp -r "$SAVED" folder
        truncate -s -9 "folder/$file"
        refused folder "folder is damaged: its $file"
        rm "folder/$file" && touch folder/saved_model.pb
        refused folder "$file"
    done
    for file in variables/variables.index variables/variables.data-00000-of-00001; do
        rm -rf folder && cp -r "$SAVED" folder
        overwrite "folder/$file" 100 1
        refused folder "fails its checksum"
    done
}

@test "damage anywhere in an .h5 file, which has no checksums, never crashes" {
    local offset refusals=0
    for ((offset = 8; offset < $(wc -c <"$FILES/keras2/two_inputs.h5"); offset += 2477)); do
        cp "$FILES/keras2/two_inputs.h5" damaged.h5
        overwrite damaged.h5 "$offset" 200
        run "$TRAINER" import damaged.h5 -o model.h5
        [[ $status == [03] ]] || fail "exit $status with damage at $offset"
        refusals=$((refusals + status / 3))
    done
    ((refusals >= 5))
}
