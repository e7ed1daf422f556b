#!/usr/bin/env bats
# trainer serve answers as predict does for every kind of model, and reads each row as if it stood alone.
# shellcheck disable=SC2154,SC2016 # bats's `run` sets output, and jq has variables
load serve_helpers
load sales_helpers

FIXTURES=$ROOT/tests/fixtures

# serves_as_predict MODEL SOURCE
serves_as_predict() {
    serve "$1"
    sends_csv "$2" '?last=false'
    as_predict "$1" "$2"
}

# rows_of_files COLUMN FILE...: a request with each file in base64.
rows_of_files() {
    for file in "${@:2}"; do base64 "$file" | jq -Rs "{$1: .}"; done | jq -s '{rows: .}' >request.json
}

@test "tables, ensembles, int8, windows and text" {
    for model in format-1/out format-1/models/{int8,series,text}.h5 members/out subwords/model.h5; do
        serves_as_predict "$FIXTURES/$model" "$FIXTURES/${model%%/*}/table.csv"
    done
}

@test "BERT's pieces, in a text longer than any in training" {
    printf '%s\n' '[UNK]' '[CLS]' '[SEP]' un '##do' 'do' it >vocab.txt
    printf '%s\n' text,y 'undo it,1' 'Do,2' 'it it,3' >table.csv
    cat >model.yaml <<'YAML'
data: {train: table.csv, target: y, columns: {text: {type: text, tokenize: wordpiece, vocabulary: vocab.txt}}}
model: [embedding: 4, gru: 4, dense: 1]
training: {epochs: 1}
YAML
    succeeds fit --threads 1
    serves_as_predict runs/model table.csv
    printf '%s\n' text 'do undodo it or do it' >long.csv
    for file in long.csv table.csv; do
        sends_csv $file
        as_predict runs/model $file
    done
}

@test "a forecast comes from the history in the request" {
    write_sales sales.csv 120 7
    write_forecaster
    succeeds fit --threads 1 --set training.max_steps=3
    serve runs/model
    sends_csv sales.csv
    as_predict runs/model sales.csv --last
    jq -Rn '{rows: [inputs | split(",") | {day: .[0], store: .[1], region: .[2], price: (.[3] | tonumber)} +
        if .[5] == "" then {} else {visitors: .[4], units: (.[5] | tonumber)} end]}' <(sed 1d sales.csv) >request.json
    replies 200 /predict --data-binary @request.json
    as_predict_json runs/model sales.csv --last
    replies 400 /predict --header 'Content-Type: text/csv' --data-binary @<(head -n -3 sales.csv)
    stdout_has "the forecast needs 'price'"
    [[ $(metric 'trainer_drift_psi{column="store"}') == 0 ]]
}

@test "a forecast from a brief history gets a warning" {
    awk 'BEGIN { print "shop,t,y"; for (i = 0; i < 120; i++) print "s" int(i / 60) "," i % 60 "," i % 7 }' >sales.csv
    echo '{data: {train: sales.csv, target: y, window: {length: 8, horizon: 2, series: shop, order_by: t, pad: true}},
           model: [flatten, dense: auto], training: {max_steps: 1}}' >model.yaml
    succeeds fit --threads 1
    serve runs/model
    sends_csv <(head -n 65 sales.csv) '?format=json'
    json_holds '(.predictions | length) == 4 and .warnings == null'
    head -n 64 sales.csv >brief.csv
    sends_csv brief.csv '?format=json'
    json_holds '(.predictions | length) == 4 and (.warnings[0] | test("row 61: .* 3 steps of history, under half of the 8"))'
    succeeds predict runs/model brief.csv --last
    stderr_has "brief.csv:62: the series that starts here has 3 steps of history"
    for times in '1 2 oops 4' '2024-01-01 NA oops 2024-01-04'; do
        replies 400 /predict --header 'Content-Type: text/csv' --data-binary @<(echo shop,t,y && xargs printf 's0,%s,1\n' <<<"$times")
        stdout_has "row 3: column 't' orders the window, so it must hold numbers or dates, but this row has 'oops'"
    done
}

@test "images come as base64, and no request can name a file" {
    local pictures=("$FIXTURES"/format-2/pictures/*) name
    serve "$FIXTURES/format-2/models/picture.h5"
    replies 200 /v2/models/model
    name=$(jq -r '.inputs[0].name' <<<"$output")
    printf '%s\n' "$name" "${pictures[@]}" >pictures.csv
    rows_of_files "$name" "${pictures[@]}"
    replies 200 /predict --data-binary @request.json
    as_predict_json "$FIXTURES/format-2/models/picture.h5" pictures.csv
    jq '.rows = [.rows[0] | ., map_values("data:image/png;base64," + .), map_values([.])]' request.json >forms.json
    replies 200 /predict --data-binary @forms.json
    json_holds '.predictions | (.[:2] | all(has("error") | not)) and (.[2].error | contains("one image, and not a list"))'
    cp "${pictures[0]}" '#0'
    cp "${pictures[0]}" near
    printf '%s\n' near '#0' >>pictures.csv
    sends_csv pictures.csv '?format=json'
    json_holds '.predictions | length > 2 and all(.error | contains("in base64, and not its name"))'
}

@test "an image of any format is read as its file is" {
    local pictures=("$FIXTURES"/images/greys/{1.tif,1.webp,colour.bmp,ink.tif,ink.webp} "$FIXTURES/images/blocks/1.jpg")
    { echo image,y && printf '%s,1.5\n' "${pictures[@]}" && echo "${pictures[0]},2"; } >pictures.csv
    cat >model.yaml <<'YAML'
data: {train: pictures.csv, target: y, columns: {image: {type: image, size: [4, 4]}, y: number}}
model: [flatten, dense: 1]
training: {epochs: 1}
YAML
    succeeds fit --threads 1
    serve runs/model
    rows_of_files image "${pictures[@]}" "${pictures[0]}"
    replies 200 /predict --data-binary @request.json
    json_holds '.predictions | all(has("y"))'
    as_predict_json runs/model pictures.csv
}

@test "frames come as a list of images, or as a video" {
    local clips=("$ROOT"/data/samples/signs/video*) video=$FIXTURES/videos/counters/h264.mp4
    printf '%s\n' clip,label "${clips[0]},a" "${clips[1]},b" >clips.csv
    cat >model.yaml <<'YAML'
data: {train: clips.csv, input: clip, target: label, columns: {clip: {type: frames, size: [8, 8]}}}
model: [time_distributed: [flatten, dense: 4], gru: 4, dense: auto]
training: {epochs: 1}
YAML
    succeeds fit --threads 1
    serve runs/model
    for frame in $(printf '%s\n' "${clips[0]}"/* | sort -V); do base64 "$frame" | jq -Rs .; done | jq -s '{rows: [{clip: .}]}' >request.json
    replies 200 /predict --data-binary @request.json
    as_predict_json runs/model <(head -n 2 clips.csv)
    [[ -e $(dirname "$TRAINER")/trainer-video.so ]] || skip "the video module was not built"
    rows_of_files clip "$video"
    replies 200 /predict --data-binary @request.json
    as_predict_json runs/model "$video"
    printf '%s\n' "$video" >>clips.csv
    replies 200 '/predict?format=json' --header 'Content-Type: text/csv' --data-binary @<(cut -d, -f1 clips.csv)
    json_holds '.predictions | length == 3 and all(has("error"))'
}

@test "arrays come as lists or as tensors, and one of the wrong shape costs only its row" {
    succeeds fit "$ROOT/configs/river.yaml" --output river --threads 1 --set training.max_steps=1 --set 'expect=[]'
    jq -n '{rows: [range(3) as $row | {radar: [range(6) | [range(6) | . + $row]], levels: [range(8) | . / 4]}]}' >request.json
    jq -r '"radar,levels", (.rows[] | map(flatten | map(tostring) | join(" ")) | join(","))' request.json >rows.csv
    serves_as_predict river rows.csv
    replies 200 /predict --data-binary @request.json
    as_predict_json river rows.csv
    local answers
    answers=$(jq -c '[.predictions[].next_level]' <<<"$output")
    jq '{inputs: [{name: "radar", datatype: "UINT8", shape: [3, 6, 6, 1], data: [.rows[].radar]},
                  {name: "levels", datatype: "FP32", shape: [3, 8], data: [.rows[].levels] | flatten}]}' request.json >tensors.json
    replies 200 /v2/models/model/infer --data-binary @tensors.json
    json_holds ".outputs[0].data == $answers"
    replies 200 /predict --data-binary "$(jq '.rows[0].radar |= [flatten[:9], flatten[9:18]] | .rows[2].radar[1] = [1]' request.json)"
    json_holds "(.predictions[0].error | contains(\"[2, 9]\")) and (.predictions[2].error | contains(\"of one length\")) and
                (.predictions[1].next_level / ${answers}[1] - 1 | fabs) < 1e-5"
}

@test "dates, decimal marks, flags and gaps are read as in training, whatever the other rows hold" {
    awk 'BEGIN { print "day;x;flag;y"; for (i = 0; i < 90; i++) printf "%02d/%02d/2024;%d,5;%s;%d\n", i % 28 + 1, i % 12 + 1, i, i % 2 ? "True" : "False", i }' >table.csv
    cat >model.yaml <<'YAML'
data: {train: table.csv, target: y, columns: {x: {type: number, fill: previous}}}
model: [dense: 1]
training: {epochs: 1}
YAML
    succeeds fit --threads 1
    serve runs/model
    replies 200 /predict --data-binary '{"rows": [{"day": "2024-04-03", "x": 1.234, "flag": "True"},
        {"day": "03/04/2024", "x": "1,234", "flag": true}, {"day": "04/25/2024", "x": 1, "flag": true},
        {"day": "2024-04-03", "x": null, "flag": true}, {"day": "2024-04-03", "x": 80, "flag": true},
        {"day": "2024-04-03", "x": null, "flag": true}]}'
    json_holds '.predictions as $p | def near(a; b): ($p[a].y - $p[b].y | fabs) < 1e-4;
        near(0; 1) and ($p[2].error | contains("04/25/2024")) and near(3; 5) and (near(4; 5) | not)'

    sed -i -E 's|^(..)/(..)/2024|2024-\2-\1|' table.csv
    succeeds fit --threads 1 --output iso
    serve iso
    replies 200 /predict --data-binary '{"rows": [{"day": "03/04/2024", "x": 1, "flag": true}, {"day": "25/04/2024", "x": 1, "flag": true}]}'
    json_holds '(.predictions[0].error | contains("which number is the day")) and (.predictions[1] | has("y"))'
}
