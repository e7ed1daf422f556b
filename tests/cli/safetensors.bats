# export -o FILE.safetensors, and training.init from such a file
load helpers

# header_of FILE: into $output.
header_of() {
    output=$(tail -c +9 "$1" | head -c "$(od -An -tu8 -N8 "$1" | tr -d ' ')")
}

# write_tensors FILE HEADER BYTES: the bytes as printf escapes.
write_tensors() {
    printf '%b%s%b' "\\x$(printf %02x ${#2})\\0\\0\\0\\0\\0\\0\\0" "$2" "$3" >"$1"
}

# Training that changes nothing gives the model that was exported, whatever the rows would have fitted.
comes_back() {
    local table=$1
    shift
    trainer predict model.yaml "$table" >before.csv
    succeeds export model.yaml -o weights.safetensors
    awk 'NR == 1 || NR % 3' "$table" >fewer.csv
    succeeds fit --output again --set training.init=weights.safetensors --set data.train=fewer.csv \
        --set training.optimizer='{sgd: 1e-30}' --set training.epochs=1 "$@"
    trainer predict again "$table" | cmp - before.csv
}

@test "exported weights come back through training.init, with their preprocessing" {
    write_classifier
    succeeds fit
    comes_back table.csv
    header_of weights.safetensors
    json_holds '.["hidden/kernel"] == {dtype: "F32", shape: [6, 8], data_offsets: [0, 192]} and length == 5'
    json_holds '.__metadata__["trainer/model"] | fromjson | .layers[0].dense.units == 8'

    exits 3 check --set training.init=.
    stderr_has "there is no model.h5 in ."
    exits 3 check --set training.init=weights.safetensors --set model.hidden.units=9
    stderr_has "tensor 'hidden/kernel' has shape [6, 8], but layer 'hidden' needs [6, 9]"
    succeeds fit --output wider --set model.hidden.units=9 --set 'training.init={path: weights.safetensors, partial: true}'
    stderr_has "took 1 of 4 weights"
}

@test "every member is exported and comes back" {
    write_folded_job
    succeeds fit --set training.epochs=1
    comes_back shops.csv
    header_of weights.safetensors
    json_holds '.["members/3/hidden/kernel"].shape == .["hidden/kernel"].shape'
}

@test "an int8 model is exported, but not trained on" {
    write_classifier
    succeeds fit --set model.hidden.units=64
    succeeds quantize model.yaml -o small.h5 --tolerance 90%
    succeeds export small.h5 -o small.safetensors --json
    json_holds '.files[0].path == "small.safetensors" and .tensors > 4'
    header_of small.safetensors
    json_holds '[.[] | .dtype] | index("I8") != null'
    exits 3 check --set training.init=small.safetensors
    stderr_has "is an int8 model"
}

@test "weights from elsewhere are matched by name and shape" {
    printf '%s\n' x,y 1,0 2,0 >table.csv
    cat >model.yaml <<'YAML'
data: {train: table.csv, target: y, inferred: {number: {scale: none}}, columns: {y: {type: number, scale: none}}}
model: [dense: {name: line, units: 1, use_bias: false}]
training: {epochs: 1, optimizer: {sgd: 1e-30}, init: theirs.safetensors}
YAML
    local entry='{"dtype":"F16","shape":[1,1],"data_offsets":[0,2]}'
    write_tensors theirs.safetensors "{\"line/kernel\":$entry}" '\x00\x42'
    succeeds fit
    succeeds predict model.yaml table.csv
    stdout_is y 3 6
    exits 2 export model.yaml -o theirs.safetensors
    stderr_has "would replace a safetensors file that trainer did not write"

    write_tensors theirs.safetensors "{\"line/kernel\":$entry}" '\x00\x7e'
    exits 3 fit
    stderr_has "theirs.safetensors: line/kernel holds NaN"
    write_tensors theirs.safetensors "{\"line.weight\":$entry}" '\x00\x42'
    exits 3 fit
    stderr_has "has no tensor 'line/kernel', but such as 'line.weight'"
    write_tensors theirs.safetensors "{\"line/kernel\":$entry}" '\x00'
    exits 3 fit
    stderr_has "cut short"
}

@test "an export replaces only an earlier one, and takes no flag of ONNX" {
    write_classifier
    succeeds fit --set training.epochs=1
    succeeds export model.yaml -o weights.safetensors
    succeeds export model.yaml -o weights.safetensors
    stdout_has "wrote weights.safetensors (4 tensors"
    exits 2 export model.yaml -o weights.safetensors --external-data
    stderr_has "--external-data is for ONNX"
    exits 2 quantize model.yaml -o other.safetensors
    stderr_has "named like another kind of file"
}
