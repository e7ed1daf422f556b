#!/usr/bin/env bats
# No output replaces an input, a config, a model's data or a model, and every output replaces its own earlier self.
load helpers

KERAS=$ROOT/tests/fixtures/import/keras2/two_inputs.h5

setup() {
    common_setup
    write_classifier
    trainer fit --quiet --threads 1 --set training.epochs=1
    mkdir new && write_table new/march.csv 20
}

# spares FILE WHY ARGUMENT...: trainer refuses the command, and the file stays as it was.
spares() {
    local before
    before=$(cksum <"$1")
    exits 2 "${@:3}"
    stderr_has "would replace $2"
    [[ $(cksum <"$1") == "$before" ]] || fail "$1 was changed"
}

@test "an input is spared however it is named" {
    ln -s new/march.csv soft.csv && ln new/march.csv hard.csv
    for source in 'new/*.csv' '**/m?rch.csv' soft.csv hard.csv '[table.csv, new/march.csv]' '{a: new/march.csv}'; do
        spares new/march.csv "a file that is being read" predict runs/model "$source" -o new/march.csv
    done
    spares new/march.csv "a file that is being read" predict runs/model new/march.csv -o soft.csv
    spares new/march.csv "a file that is being read" predict runs/model - -o hard.csv <soft.csv
    cp "$ROOT/data/samples/discs.h5" .
    spares discs.h5 "a file that is being read" predict runs/model 'd*.h5:/train' -o discs.h5
}

@test "the model's data is spared, whether or not the command reads it" {
    cp table.csv held_out
    succeeds fit --threads 1 --set training.epochs=1 --set data.test=held_out
    spares table.csv "the model's training data" predict runs/model new/march.csv -o table.csv
    spares held_out "the model's test data" export runs/model -o held_out
    spares held_out "the model's test data" quantize runs/model --data new/march.csv -o held_out
}

@test "data is spared behind a pipe, and in a copy of the project" {
    spares new/march.csv "a table of the model's inputs" predict runs/model <(cat new/march.csv) -o new/march.csv
    spares new/march.csv "a table of the model's inputs" predict runs/model - -o new/march.csv < <(head -5 new/march.csv)
    for _ in first again; do
        succeeds predict runs/model - --keep a,b -o answers.csv < <(cat new/march.csv)
    done
    mkdir copy && cp -a runs table.csv copy && cd copy
    spares table.csv "a table of the model's inputs" predict runs/model ../new/march.csv -o table.csv
}

@test "predictions are not appended to data" {
    cp table.csv before.csv
    local code=0
    trainer predict runs/model new/march.csv >>table.csv 2>said || code=$?
    [[ $code == 2 && $(<said) == *"standard output is the model's training data"* ]]
    cmp table.csv before.csv
    trainer predict runs/model new/march.csv >>before.csv
}

@test "a config is spared, also behind a link" {
    ln -s model.yaml answers.csv
    spares model.yaml "a file that is being read" predict model.yaml new/march.csv -o answers.csv
    spares model.yaml "a config" predict runs/model new/march.csv -o answers.csv
}

@test "models and images are spared" {
    cp "$KERAS" keras.h5
    cp "$ROOT/data/samples/signs/video1/1.png" photo
    spares runs/model/model.h5 "a trained model" predict runs/model/0001 table.csv -o runs/model/model.h5
    spares runs/model/model.h5 "a trained model" quantize runs/model/0001 -o runs/model/model.h5
    spares runs/model/model.h5 "a trained model" import keras.h5 -o runs/model/model.h5
    spares keras.h5 "an HDF5 file" predict runs/model table.csv -o keras.h5
    spares photo "another kind of file" predict runs/model table.csv -o photo
    spares photo "another kind of file" export runs/model -o photo
    succeeds export runs/model -o exported
    spares exported "an ONNX model" predict runs/model table.csv -o exported
    echo '<unk> opens this corpus' >corpus
    spares corpus "a text file" fit --junit corpus
}

@test "publishing spares a Keras model or data that is named model.h5" {
    cp "$KERAS" model.h5
    spares model.h5 "an HDF5 file" fit --output .
    spares model.h5 "an HDF5 file" check --output .
    cp table.csv model.h5
    spares model.h5 "the model's training data" fit --output . --set data.train=model.h5
}

@test "each command runs again over its own output" {
    for _ in first second; do
        succeeds predict runs/model new/march.csv -o answers.csv
        succeeds predict runs/model new/march.csv -o answers.h5
        succeeds predict runs/model new/march.csv -o class
        succeeds export runs/model -o model.onnx --external-data
        succeeds quantize runs/model -o small.h5 --tolerance 100%
        succeeds import "$KERAS" -o imported.h5
        succeeds fit --threads 1 --set training.epochs=1 --junit results.xml
    done
}

@test "a JUnit file spells out what XML cannot hold" {
    exits 3 fit --junit results.xml --set 'data.target="y\uffff\ufffe"'
    grep -qF 'y\uffff\ufffe' results.xml
}

@test "the report leaves out what HTML cannot hold" {
    sed -i $'s/high/hi\xef\xbf\xbf\xef\xb7\x90gh/' table.csv
    succeeds fit --threads 1 --set training.epochs=1
    grep -qF $'hi\xef\xbf\xbd\xef\xbf\xbdgh' runs/model/latest/report.html
}
