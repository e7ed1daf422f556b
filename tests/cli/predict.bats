#!/usr/bin/env bats
# trainer eval and trainer predict.
load helpers

# Most tests only read the one classifier, so it is trained once.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    write_classifier
    trainer fit --quiet --json >summary.json
}

setup() {
    common_setup
    MODEL=$BATS_FILE_TMPDIR/runs/model
    write_table new.csv 20
}

# near ACTUAL EXPECTED TOLERANCE
near() {
    [[ $(jq -n "($1 - $2) | fabs <= $3") == true ]] || fail "$1 is not within $3 of $2"
}

@test "eval repeats fit's metrics, however the model is named" {
    cd "$BATS_FILE_TMPDIR"
    expected=$(jq -c '[.rows.validation, .metrics.val_loss, .metrics.val_accuracy]' summary.json)
    for model in "" model.yaml runs/model runs/model/ runs/model/model.h5 runs/model/latest "--output runs/model"; do
        # shellcheck disable=SC2086 # none, one or two words
        succeeds eval $model --json
        json_holds "[.rows, .metrics.loss, .metrics.accuracy] == $expected and .warnings == []"
    done
}

@test "eval scores other data, from a file or a pipe" {
    succeeds eval "$MODEL" --data new.csv --json
    json_holds '.rows == 20 and .metrics.accuracy >= 0.8'
    from_file=$(jq .metrics.loss <<<"$output")
    succeeds eval "$MODEL" --data - --json < <(cat new.csv)
    json_holds ".metrics.loss == $from_file"
    succeeds eval "$MODEL" --data '[new.csv, new.csv]'
    stdout_has "40 examples"
}

@test "eval prefers the test split, and warns when the data has changed" {
    write_classifier
    succeeds fit --set data.test=30 --set training.epochs=1
    succeeds eval runs/model --json
    json_holds '.split == "test" and .rows == 30 and .warnings == []'
    echo 'r0,1,2,red,low,99' >>table.csv
    succeeds eval runs/model
    stderr_has "the data has changed"
    succeeds fit --set data.validation= --set training.epochs=1
    exits 2 eval runs/model
    stderr_has "--data SOURCE"
}

@test "eval --expect is a gate" {
    succeeds eval "$MODEL" --expect 'accuracy >= 0.8' --expect 'loss < 1'
    exits 4 eval "$MODEL" --expect 'accuracy >= 0.8' --expect 'loss < 0' --json
    json_holds '[.expect[].met] == [true, false] and .metrics.accuracy >= 0.8'
    exits 2 eval "$MODEL" --expect 'val_accuracy >= 0.8'
    stderr_has "'accuracy'"
    exits 2 eval "$MODEL" --expect 'loss <= published'
    stderr_has "--baseline"
    succeeds eval "$MODEL" --baseline "$MODEL" --expect 'loss <= published'
    exits 4 eval "$MODEL" --baseline "$MODEL" --expect 'loss <= 0.9 * published'
}

@test "a missing model is exit 3" {
    write_classifier
    exits 3 eval
    stderr_has "train one with 'trainer fit'"
    echo "no model" >notes.txt
    exits 3 predict notes.txt table.csv
    stderr_has "notes.txt"
}

@test "predict writes the class and its probabilities, and needs no target" {
    printf 'colour,b,a,id\nred,1,9,x\nblue,8,1,"y,z"\n' >rows.csv
    succeeds predict "$MODEL" rows.csv --keep id,a
    [[ ${#lines[@]} == 3 && ${lines[0]} == id,a,class,class.high,class.low ]]
    [[ ${lines[1]} == x,9,high,* && ${lines[2]} == '"y,z",1,low,'* ]]
    IFS=, read -r _ _ _ high low <<<"${lines[1]}"
    near "$high + $low" 1 1e-6
    from_file=$output
    succeeds predict "$MODEL" - --keep id --keep a < <(cat rows.csv)
    stdout_is "$from_file"
}

@test "predict keeps a row that it cannot use" {
    printf 'id,a,b,colour\nx,9,1,red\ny,oops,1,red\nz,1,9,red\n' >rows.csv
    succeeds predict "$MODEL" rows.csv --keep id
    [[ ${lines[1]} == x,high,* && ${lines[2]} == y,,, && ${lines[3]} == z,low,* ]]
    stderr_has "oops"
    exits 2 predict "$MODEL" rows.csv --strict -o out.csv
    [[ ! -e out.csv ]]
}

@test "--threshold moves the line between two classes" {
    succeeds predict "$MODEL" new.csv --threshold 0
    stdout_lacks $'\nhigh,'
    exits 2 predict "$MODEL" new.csv --threshold 2
    stderr_has "at most 1"
}

@test "predict -o writes CSV or HDF5, whole or not at all" {
    write_table many.csv 5000
    succeeds predict "$MODEL" many.csv --keep id -o out.csv --json
    json_holds '.rows == 5000'
    trainer predict "$MODEL" many.csv --keep id | cmp - out.csv
    succeeds predict "$MODEL" many.csv --keep id -o out.h5
    IFS=, read -r id class high _ < <(tail -n 1 out.csv)
    h5dump -d id -s 4999 -c 1 out.h5 | grep -q "\"$id\""
    h5dump -d class -s 4999 -c 1 out.h5 | grep -q "\"$class\""
    near "$(h5dump -d class.probabilities -s 4999,0 -c 1,1 out.h5 | sed -n 's/.*(4999,0): //p')" "$high" 1e-5

    for file in out.csv out.h5; do
        before=$(cksum out.*)
        run bash -c 'ulimit -f 16; "$TRAINER" predict "$1" many.csv -o "$2"' - "$MODEL" "$file"
        [[ $status == 6 && $output == *"File too large"* ]] || fail "exit $status"
        [[ $(cksum out.*) == "$before" && $(find . -name '*out*' | wc -l) == 2 ]]
    done
}

@test "predict refuses an output that would lose or mislabel data" {
    exits 2 predict "$MODEL" new.csv -o ./new.csv
    stderr_has "would replace"
    exits 2 predict "$MODEL" new.csv -o "$MODEL/model.h5"
    exits 2 predict "$MODEL" new.csv -o out.feather
    exits 2 predict "$MODEL" new.csv --output out.csv
    stderr_has "-o FILE"
    exits 2 predict "$MODEL" new.csv --json
}

@test "class names stay text in CSV and JSON" {
    write_classifier
    sed -i 's/,high,/,=1+1,/; s/,low,/,"a,""b""",/; 2,20s/,=1+1,/,<script>,/' table.csv
    succeeds fit --quiet
    printf 'a,b,colour\n10,4,red\n0,8,red\n' >rows.csv
    succeeds predict model.yaml rows.csv
    [[ ${lines[0]} == 'class,class.<script>,class.=1+1,"class.a,""b"""' ]]
    [[ ${lines[1]} == "'=1+1,"* && ${lines[2]} == '"a,""b""",'* ]]
    stderr_has "--verbatim"
    succeeds predict model.yaml rows.csv --verbatim --strict
    [[ ${lines[1]} == "=1+1,"* ]]
    succeeds check --json
    json_holds '.targets.class.classes == ["<script>", "=1+1", "a,\"b\""]'
}

@test "numbers are predicted in the user's units, with the digits that a large offset needs" {
    write_classifier
    awk -F, -v OFS=, 'NR > 1 { $6 = sprintf("%.1f", $6 + 1700000000) } 1' table.csv >large.csv
    succeeds fit --set data.train=large.csv --set data.target=amount --set 'model=[dense: 1]' --set training.epochs=40
    printf 'a,b,colour\n5,2,red\n' >rows.csv
    succeeds predict model.yaml rows.csv
    [[ ${lines[0]} == amount ]]
    near "${lines[1]}" 1700000111 0.5
    exits 2 predict model.yaml rows.csv --threshold 0.5
    stderr_has "two classes"
}

@test "forecasts have a row for each window and step" {
    { echo shop,day,sold; for day in 1 2 3 4 5 6; do echo "A,$day,$day"; echo "B,$day,1$day"; done; } >sales.csv
    cat >model.yaml <<'YAML'
data: {train: sales.csv, target: sold, window: {length: 3, horizon: 2, series: shop, order_by: day}}
model: [flatten, dense: auto]
training: {epochs: 1}
YAML
    succeeds fit
    succeeds predict model.yaml sales.csv --last
    output=$(cut -d, -f1-3 <<<"$output")
    stdout_is shop,origin,step A,6,1 A,6,2 B,6,1 B,6,2
    succeeds predict model.yaml sales.csv --last -o out.h5
    h5ls out.h5 | grep -q 'sold  *Dataset {2, 2}'
}

@test "a decoder's predictions are sentences" {
    for _ in {1..16}; do printf 'one two,eins zwei\ntwo,zwei\n'; done | sed '1i en,de' >pairs.csv
    cat >model.yaml <<'YAML'
data: {train: pairs.csv, input: en, target: de, columns: {en: text, de: text}}
model: [embedding: 8, gru: {units: 16, return_sequences: true}, decoder: {units: 16}]
training: {epochs: 40, optimizer: {adam: 0.03}}
YAML
    succeeds fit
    succeeds predict model.yaml - < <(printf 'en\ntwo\none two\n')
    stdout_is de zwei "eins zwei"
}

@test "an encoder cannot be changed after training, and predict says so" {
    local rows=$ROOT/data/samples/fruit.csv
    succeeds fit "$ROOT/configs/fruit.yaml" --output fruit
    succeeds predict fruit "$rows" -o plain.csv
    succeeds predict fruit "$rows" -o changed.csv --set 'data.columns.weight_g={type: number, scale: none}'
    stderr_has "has no effect: a model keeps the encoders"
    cmp plain.csv changed.csv
}
