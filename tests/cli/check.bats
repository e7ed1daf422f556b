#!/usr/bin/env bats
# trainer check, preview and bench, and the config rules that show through them.
load helpers

setup() {
    common_setup
    write_classifier
}

@test "check shows columns, examples, layers and memory, and writes nothing" {
    succeeds check
    stdout_has "colour"
    [[ $output =~ hidden\ +dense,\ relu\ +\[8\]\ +56 ]]
    stdout_has "74 parameters"
    stdout_has "allowed"
    [[ ! -e runs ]]
    succeeds check --json
    json_holds '.parameters == 74 and .rows.train + .rows.validation == 200 and .rows.dropped == 0'
    json_holds '.columns.colour.type == "category" and [.inputs[].shape] == [[6]] and .memory_bytes > 0'
}

@test "a misspelt key is placed and corrected before any data is read" {
    rm table.csv
    echo '  early_stopping: {patiense: 3}' >>model.yaml
    exits 2 check
    stderr_has "model.yaml:12:20: unknown key 'patiense' in early_stopping; did you mean 'patience'?"
    sed -i 's/patiense/patience/; s/validation:/validaton:/' model.yaml
    exits 2 check
    stderr_has "model.yaml:3:3: unknown key 'validaton' in data; did you mean 'validation'?"
}

@test "2e-5 is a number" {
    sed -i 's/0.03/2e-5/' model.yaml
    succeeds check --print-config --json
    json_holds '.config.training.optimizer.adam.learning_rate == 0.00002'
}

@test "a metric or an output that does not suit the target is exit 2" {
    exits 2 check --set data.target=amount --set 'model=[dense: 1]' --set 'training.metrics=[accuracy]'
    stderr_has "'accuracy'"
    stderr_has "'amount'"
    exits 2 check --set data.input=colour --set 'data.target=[a, b, amount]' --set 'model=[dense: 1]'
    stderr_has "[1]"
    stderr_has "[3]"
}

@test "what is no config, or half of one, is named" {
    exits 2 check table.csv
    stderr_has "table.csv is data, where a config is expected; make one: trainer init"
    cp table.csv table.txt
    exits 2 check table.txt
    stderr_has "a config is a mapping"
    exits 2 check .
    stderr_has "Is a directory"
    : >empty.yaml
    exits 2 check empty.yaml
    stderr_has "empty.yaml: the config needs 'data'"
    exits 2 check --set model=
    stderr_has "the config needs 'model'"
    exits 2 check --set 'model={dense: 2}'
    stderr_has "must be a list of layers"
    exits 2 check --set "model=[$(printf 'flatten,%.0s' {1..1001})]"
    stderr_has "limit of 1,000"
    exits 2 check --set 'expect=val_acuracy > 0.5'
    stderr_has "val_accuracy"
}

@test "paths in a file are relative to it, and on the command line to the working directory" {
    mkdir job extra
    mv model.yaml table.csv job
    write_table extra/more.csv 30
    write_table other.csv 50
    echo 'data: {test: more.csv}' >extra/test.yaml
    succeeds check job/model.yaml extra/test.yaml --set data.validation=other.csv --json --print-config
    json_holds '.rows == {train: 200, validation: 50, test: 30, dropped: 0}'
    json_holds '.config.name == "model-test" and (.config.output | endswith("/job/runs/model-test"))'
}

@test "--set reaches a layer by name or index, and variables fill in values" {
    succeeds check --set model.hidden.units=4 --json
    json_holds '.parameters == 38'
    succeeds check --set model.0.units=4 --set model.dense_1.use_bias=false --json
    json_holds '.parameters == 36'
    # shellcheck disable=SC2016 # trainer expands it
    sed -i 's/units: 8/units: "${UNITS:-8}"/' model.yaml
    UNITS=4 succeeds check --json
    json_holds '.parameters == 38'
}

@test "the printed config means the same from another folder" {
    mkdir "costs \$5" elsewhere
    mv model.yaml table.csv "costs \$5"
    trainer check "costs \$5/model.yaml" --print-config --set memory_limit=200MiB >elsewhere/again.yaml
    cd elsewhere
    succeeds check again.yaml --print-config
    [[ $output == "$(<again.yaml)" ]]
    stdout_has "batch_size: 32"
}

@test "a memory limit that is too small is exit 6" {
    exits 6 check --set memory_limit=4MiB
    stderr_has "memory_limit is 4.0 MiB"
    exits 6 check --set memory_limit=100MiB --set model.hidden.units=5000000
    stderr_has "memory_limit"
}

@test "preview prints encoded examples and needs no model" {
    printf 'x,kind,y\n1,b,10\n3,a,30\n' >small.csv
    echo 'data: {train: small.csv, target: y}' >small.yaml
    succeeds preview small.yaml
    [[ ${#lines[@]} == 3 && ${lines[0]} == *,y && ${lines[1]} == -1,0,1,0,-1 && ${lines[2]} == 1,1,0,0,1 ]]
    succeeds preview small.yaml --set 'model=[nonsense, dense: {units: auto, activation: softmax}]' --json
    json_holds '[.examples[][-1]] == [0, 1]'
    exits 2 preview small.yaml --split test
    stderr_has "there is no test split"
}

@test "preview prints ten rows unless asked otherwise" {
    succeeds preview
    [[ ${#lines[@]} == 11 ]]
    succeeds preview --set data.validation=70 --split validation --rows all
    [[ ${#lines[@]} == 71 ]]
    exits 2 preview --rows many
    stderr_has "--rows: "
}

@test "bench times steps and layers, and writes nothing" {
    succeeds bench --steps 12 --json
    json_holds '.steps == 12 and .batch_size == 32 and .step_seconds > 0 and .peak_memory_bytes > 1000000'
    json_holds '.mean_step_seconds * .examples_per_second / .batch_size - 1 | fabs < 1e-4'
    json_holds '.mean_gflops * .mean_step_seconds / (.gflops * .step_seconds) - 1 | fabs < 1e-4'
    json_holds '[.layers[] | select(.gflops > 0).layer] == ["hidden", "dense_1"]'
    succeeds bench --steps 2 --ops --set training.batch_size=1000
    stdout_has "hidden matmul"
    succeeds bench --steps 50 --json --set training.batch_size=1000
    json_holds '.fastest_step_seconds <= ([.step_seconds, .batch_size / .examples_per_second] | min)'
    [[ ! -e runs ]]
}

@test "a key in the wrong section is told where it belongs" {
    echo 'batch_size: 8' >>model.yaml
    exits 2 check
    stderr_has "model.yaml:12:1: unknown key 'batch_size' in the config; it belongs under training"
    sed -i 's/^batch_size/  learning_rate/' model.yaml
    exits 2 check
    stderr_has "unknown key 'learning_rate' in training; it belongs under training.optimizer"
    sed -i 's/^  learning_rate/  seed/' model.yaml
    exits 2 check
    stderr_has "unknown key 'seed' in training; it belongs at the top level"
    exits 2 fit --batch-size 8
    stderr_has "write --set training.batch_size=VALUE"
}

@test "Keras's names and abbreviations lead to ours" {
    while read -r setting name; do
        exits 2 check --set "$setting"
        stderr_has "did you mean '$name'?"
    done <<'TABLE'
model=[BatchNormalization] batch_norm
model=[GlobalAveragePooling2D] global_average_pool
model=[MaxPooling2D] max_pool2d
model=[Conv2D] conv2d
training.loss=mean_squared_error mse
training.metrics=acc accuracy
training.optimizer=adamm adam
training.optimizer.lr=0.1 learning_rate
TABLE
}
