#!/usr/bin/env bats
# trainer serve: its routes and limits. serve_models.bats has the kinds of model, and serve_threads.bats reloading.
# shellcheck disable=SC2154,SC2016 # bats's `run` sets output and stderr, and jq has variables
load serve_helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    write_classifier
    trainer fit --quiet --threads 1 --set training.epochs=3
}

setup() {
    common_setup
    MODEL=$BATS_FILE_TMPDIR/runs/model
    printf 'id,a,b,colour\nx,9,1,red\ny,1.5,,blue\n' >rows.csv
    ROWS='[{"id": "x", "a": 9, "b": 1, "colour": "red"}, {"COLOUR": "bl\u0075e", "b": null, "a": "1.5", "id": "y", "more": {"a": []}}]'
    INPUTS='[{"name": "a", "datatype": "FP64", "shape": [2, 1], "data": [[9], [1.5]]},
             {"name": "b", "datatype": "FP64", "shape": [2], "data": [1, NaN]},
             {"name": "colour", "datatype": "BYTES", "shape": [2, 1], "data": ["red", "blue"]}]'
}

# refuses STATUS PATH BODY MESSAGE
refuses() {
    replies "$1" "$2" --data-binary "$3"
    [[ $(jq -r .error <<<"$output") == *"$4"* ]] || fail "the error lacks: $4"
}

@test "JSON, CSV and MLflow's forms get what predict writes" {
    serve "$MODEL"
    replies 200 /predict --data-binary "{\"rows\": $ROWS}"
    as_predict_json "$MODEL" rows.csv
    json_holds '.model | test("^[0-9a-f]{16}$")'
    sends_csv rows.csv '?keep=id,a'
    as_predict "$MODEL" rows.csv --keep id,a
    printf '\xef\xbb\xbfcolour;B;a\r\n"red";1;9\r\n\r\nblue;NA;1.5' >saved.csv
    sends_csv saved.csv '?format=json'
    as_predict_json "$MODEL" rows.csv
    for body in "{\"dataframe_records\": $ROWS}" \
        '{"dataframe_split": {"index": [0, 1], "columns": ["colour", "a", "b"], "data": [["red", 9, 1], ["blue", 1.5, NaN]]}}'; do
        replies 200 /invocations --data-binary "$body"
        as_predict_json "$MODEL" rows.csv
    done
    replies 200 /predict --data-binary '{"rows": []}'
    json_holds '.predictions == []'
    write_table many.csv 5000
    sends_csv many.csv
    as_predict "$MODEL" many.csv
}

@test "a row that cannot be used has its error, and the others their answers" {
    serve "$MODEL"
    replies 200 '/predict?keep=id' --data-binary '{"rows": [{"id": 1, "a": "oops", "b": 1, "colour": "red"},
        {"id": 2, "a": 9, "colour": "red"}, {"id": 3, "a": [9], "b": 1, "colour": "red"}, 7,
        {"id": 5, "a": 1e999, "b": 1, "colour": "red"}, {"id": 6, "a": 9, "b": 1, "colour": "\ud800"},
        {"id": 12345678901234567890, "a": 9, "b": 1, "colour": "pink"}]}'
    json_holds '[.predictions[].id] == ["1", "2", "3", "", "5", "6", "12345678901234567890"]'
    json_holds '[.predictions[].error] as [$a, $b, $c, $d, $e, $f, $g] | ($a | contains("oops")) and
        ($b | contains("no column '"'b'"'")) and ($c | contains("a list")) and ($d | contains("an object")) and
        ($e | contains("inf")) and ($f | contains("UTF-8; mend the cell, or convert")) and $g == null'
    json_holds '.predictions[6].class == "high" and (.warnings | any(contains("pink")))'
    grep -q '^Trainer-Unusable-Rows: 6' headers
    sends_csv <(printf 'a,b,colour\n9,1,rosé\n')
    grep -q "^Trainer-First-Warning: column 'colour'.* 'ros??'" headers
    printf 'a,b,colour\n9,1,red\noops,1,red\n,,\n1,9\n1,9,red\n' >bad.csv
    sends_csv bad.csv
    as_predict "$MODEL" bad.csv
    grep -q "^Trainer-First-Error: row 2: column 'a' is a number, but this row has 'oops'" headers
    refuses 400 /invocations '{"dataframe_records": [{"a": "oops", "b": 1, "colour": "red"}]}' "row 1: column 'a'"
    json_holds '.error_code == "BAD_REQUEST"'
}

@test "the Open Inference Protocol, in JSON and in binary" {
    serve "$MODEL" --name churn
    for path in /v2 /v2/health/live /v2/health/ready /v2/models/churn/ready /ping; do replies 200 $path; done
    replies 404 /v2/models/model/ready
    replies 404 /v2/models/churn/versions/1
    replies 200 /v2/models/churn
    json_holds '[.inputs[] | .name, .datatype] == ["a", "FP64", "b", "FP64", "colour", "BYTES"] and .inputs[0].shape == [-1, 1]
        and [.outputs[].name] == ["class", "class.high", "class.low"]'
    replies 200 "/v2/models/churn/versions/$(jq -r '.versions[0]' <<<"$output")/infer" --data-binary "{\"id\": \"q\", \"inputs\": $INPUTS}"
    json_holds '.id == "q" and all(.outputs[]; .shape == [2, 1])'
    output=$(jq -r '[.outputs[] | [.name] + .data] | transpose[] | map(tostring) | join(",")' <<<"$output")
    diff <(trainer predict "$MODEL" rows.csv --format jsonl --quiet | jq -r 'map(tostring) | join(",")') <(sed 1d <<<"$output")

    local head='{"inputs": [{"name": "a", "datatype": "FP32", "shape": [1, 1], "parameters": {"binary_data_size": 4}},
        {"name": "b", "datatype": "INT16", "shape": [1, 1], "parameters": {"binary_data_size": 2}},
        {"name": "colour", "datatype": "BYTES", "shape": [1, 1], "parameters": {"binary_data_size": 7}}],
        "outputs": [{"name": "class.high"}, {"name": "class", "parameters": {"binary_data": true}}]}'
    printf '%s\0\0\x10\x41\xff\xff\x03\0\0\0red' "$head" >body
    replies 200 /v2/models/churn/infer --header "Inference-Header-Content-Length: ${#head}" --data-binary @body
    cmp <(tail -c 8 reply) <(printf '\x04\0\0\0high')
    output=$(head -c "$(sed -n 's/^Inference-Header-Content-Length: \([0-9]*\).*/\1/p' headers)" reply)
    json_holds ".outputs[0].data == [$(trainer predict "$MODEL" - --quiet <<<$'a,b,colour\n9,-1,red' | column class.high)]"
    replies 400 /v2/models/churn/infer --header "Inference-Header-Content-Length: ${#head}" --data-binary @<(head -c -1 body)
    stdout_has "fewer bytes"
    refuses 400 /v2/models/churn/infer "{\"inputs\": ${INPUTS/\[2\]/[3]}}" "has 3 rows, but the first has 2"
    refuses 400 /v2/models/churn/infer "{\"inputs\": ${INPUTS/, NaN/}}" "fewer elements"
    refuses 400 /v2/models/churn/infer "{\"inputs\": $INPUTS, \"outputs\": [{\"name\": \"y\"}]}" "no output 'y'"
}

@test "a mistaken request is told what is wrong" {
    serve "$MODEL"
    refuses 400 /predict '{"rows": [{"a": 1,}]}' "malformed at byte 19"
    refuses 400 /predict '{"rows": [' "ends too soon"
    refuses 400 /predict @rows.csv "Content-Type: text/csv"
    refuses 400 /predict '{"a": 1}' 'a list of rows'
    refuses 400 /predict '{"rows": [{"a": 1, "b": 2, "color": "red"}]}' "no column 'colour'"
    refuses 400 '/predict?last' "{\"rows\": $ROWS}" "no window"
    refuses 400 /invocations '{"dataframe_split": {"columns": ["a", "b"], "data": [[1]]}}' "a list of 2 values"
    replies 400 /predict --header 'Content-Type: text/csv' --data-binary $'9,1,red\n'
    stdout_has "no column 'a' in its first line, which must name them; that line starts with '9'"
    replies 400 /predict --header 'Content-Type: text/csv' --data-binary @<(echo && cat rows.csv)
    stdout_has "that line is empty"
    for encoding in UTF-16 UTF-16LE; do
        replies 400 /predict --header 'Content-Type: text/csv' --data-binary @<(iconv -t $encoding rows.csv)
        stdout_has "not plain text in UTF-8"
    done
    replies 405 /predict
    replies 404 /../model.h5 --path-as-is
    replies 415 /predict --header 'Content-Encoding: gzip' --data-binary x
}

@test "no argument in the URL is passed over in silence" {
    serve "$MODEL"
    refuses 400 '/predict?kep=id' "{\"rows\": $ROWS}" "no argument 'kep'; it takes keep, last, format and verbatim"
    refuses 400 '/invocations?keep=id&keep=a' "{\"dataframe_records\": $ROWS}" "?keep is given twice"
    sends_csv rows.csv '?&KEEP=id&'
    as_predict "$MODEL" rows.csv --keep id
    replies 200 '/invocations?format=csv' --data-binary "{\"dataframe_records\": $ROWS}"
    json_holds ".warnings[0] | endswith(\"no argument 'format'; it takes keep and last\")"
    replies 200 '/v2/models/model/infer?api-version=2' --data-binary "{\"inputs\": $INPUTS}"
    json_holds '.parameters.warning_1 | contains("api-version")'
    replies 200 '/ping?probe=1'
}

@test "nothing of one request reaches the next on its thread" {
    write_classifier
    head -n 150 table.csv >many.csv
    sed -i 'y/,./;,/' table.csv
    succeeds fit --threads 1 --set training.epochs=1
    serve runs/model --threads 1
    printf 'a,b,colour\n9.5,1,red\n' >one.csv
    printf 'a;b;colour\n2,5;1,25;green\n' >commas.csv
    printf 'a,b,colour\noops,1,red\n1e9,2,pink\n' >odd.csv
    for source in one commas one odd one many; do
        sends_csv $source.csv
        as_predict runs/model $source.csv
        [[ $source == odd ]] || [[ $(<headers) != *Trainer-[UW]* ]] || fail "$source.csv got $(<headers)"
        [[ $source != one ]] || sends_csv rows.csv '?keep=id'
        [[ $source != one ]] || as_predict runs/model rows.csv --keep id
        sends_csv $source.csv
    done
    metric_is trainer_drift_rows $((2 * (3 * 1 + 1 + 2 + 149) + 3 * 2))
}

@test "bodies, rows and nesting have limits" {
    serve "$MODEL" --max-body 2KiB --max-rows 3
    head -c 3000000 /dev/zero >large
    replies 413 /predict --data-binary @large --header 'Expect:'
    stdout_has "--max-body"
    replies 413 /predict --data-binary @large --header 'Transfer-Encoding: chunked'
    refuses 413 /predict '{"rows": [{}, {}, {}, {}]}' "--max-rows"
    write_table four.csv 4
    replies 413 /predict --header 'Content-Type: text/csv' --data-binary @four.csv
    refuses 413 /v2/models/model/infer '{"inputs": [{"name": "a", "datatype": "FP64", "shape": [2000000000], "data": []}]}' "--max-rows"
    refuses 400 /predict "$(printf '[%.0s' {1..1000})" "nested deeper"
    sends_csv rows.csv
}

@test "connections are limited in number and in time" {
    serve "$MODEL" --max-connections 2
    exec 5<>"/dev/tcp/127.0.0.1/$PORT" 6<>"/dev/tcp/127.0.0.1/$PORT"
    replies 503 /ping
    exec 5>&- 6>&-
    eventually ask --fail --output /dev/null "$URL/ping"

    serve "$MODEL" --timeout 1s
    exec 5<>"/dev/tcp/127.0.0.1/$PORT" 6<>"/dev/tcp/127.0.0.1/$PORT"
    printf 'POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{' >&5
    [[ $(timeout 60 cat <&5) == "HTTP/1.1 408 "* ]]
    timeout 60 cat <&6
}

@test "the token guards all but the health checks, and other hosts need one" {
    echo s3cret >token
    serve "$MODEL" --token-file token
    for path in /predict /metrics /v2/models/model /nowhere /; do
        replies 401 $path
        stdout_lacks colour
    done
    for wrong in 'Bearer s3cre' 'Bearer s3crets3cret' 'Bearer ' 'Basic s3cret' s3cret; do
        replies 401 /metrics --header "Authorization: $wrong"
    done
    replies 200 /predict --header 'Authorization: Bearer s3cret' --data-binary "{\"rows\": $ROWS}"
    replies 200 /v2/health/ready
    run -1 grep s3cret server.log

    exits 2 serve "$MODEL" --host 0.0.0.0 --port 0
    stderr_has "--token-file"
    exits 6 serve "$MODEL" --port "$PORT"
    stderr_has "cannot listen"
    echo >token
    exits 2 serve "$MODEL" --token-file token
    exits 2 serve "$MODEL" --name 'a/b'
    exits 3 serve absent.h5
}

@test "the metrics count requests, and show drift" {
    serve "$MODEL"
    sends_csv "$BATS_FILE_TMPDIR/table.csv"
    metric_is 'trainer_drift_psi{column="a"}' 0
    awk -F, -v OFS=, 'NR > 1 { $2 += 50; $4 = "pink" } 1' "$BATS_FILE_TMPDIR/table.csv" >moved.csv
    sends_csv moved.csv
    replies 400 /predict --data-binary '{'
    replies 200 /metrics
    for line in 'trainer_requests_total{route="predict",code="200"} 2' 'trainer_requests_total{route="predict",code="400"} 1' \
        'trainer_request_duration_seconds_bucket{route="predict",le="+Inf"} 2' 'trainer_predictions_total 400' \
        'trainer_drift_rows 400' 'trainer_drift_unseen{column="colour"} 0.5'; do
        stdout_has "$line"$'\n'
    done
    sed 1d moved.csv | cat "$BATS_FILE_TMPDIR/table.csv" - >both.csv
    succeeds drift "$MODEL" both.csv --json
    json_holds ".columns.a.psi > 1 and (.columns.a.psi / $(metric 'trainer_drift_psi{column="a"}') - 1 | fabs) < 1e-5"
}

@test "names and values stay text" {
    awk 'BEGIN { print "\"<b>\"\"\\\",y"; for (i = 0; i < 40; i++) print (i % 2 ? "</script>,=1+1" : "b,\"a\"\"\"") }' >odd.csv
    echo '{data: {train: odd.csv, target: y}, model: [dense: auto], training: {epochs: 20, optimizer: {adam: 0.3}}}' >model.yaml
    succeeds fit --threads 1
    serve runs/model
    replies 200 /
    stdout_has "&lt;b&gt;&quot;\\"
    stdout_lacks '<b>"'
    [[ $(grep -o '</script>' reply | wc -l) == 1 ]]
    grep -q "^Content-Security-Policy: default-src 'none'" headers
    sends_csv odd.csv
    as_predict runs/model odd.csv
    stdout_has "'=1+1"
    sends_csv odd.csv '?format=json'
    json_holds '[.predictions[:2][].y] == ["a\"", "=1+1"]'
    replies 200 /metrics
    stdout_has 'trainer_drift_psi{column="<b>\"\\"} '
}
