#!/usr/bin/env bats
# A server under load follows the published model, and stops cleanly. `make test-threads` runs this under ThreadSanitizer.
# shellcheck disable=SC2154 # bats's `run` sets output
load serve_helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    write_folded_job sold
    for seed in 1 2; do trainer fit --quiet --threads 1 --seed $seed --set training.epochs=1; done
}

setup() {
    common_setup
    cp -a "$BATS_FILE_TMPDIR/runs/model" model
    head -n 3 "$BATS_FILE_TMPDIR/shops.csv" >small.csv
    cp "$BATS_FILE_TMPDIR/shops.csv" large.csv # which goes to a worker
}

# load_with NAME: requests over four connections until the file `enough` appears, at most 2,000. It keeps their hashes.
load_with() {
    mkdir "$1"
    for _ in $(seq 250); do
        ask --fail --no-progress-meter --parallel --parallel-immediate --parallel-max 4 --header 'Content-Type: text/csv' \
            --data-binary "@$1.csv" "$URL/predict#[1-8]" --output "$1/#1" || return
        md5sum "$1"/* | cut -d' ' -f1 >>"$1.hashes"
        [[ ! -e enough ]] || return 0
        ask --fail --output /dev/null "$URL/metrics"
    done
}

@test "every answer is wholly that of one published model" {
    serve model --threads 8
    load_with small 3>&- &
    local small=$!
    load_with large 3>&- &
    local large=$!
    for swap in 1 2 3 4; do
        succeeds publish "model/000$((2 - swap % 2))"
        eventually metric_is trainer_model_reloads_total $swap
        sends_csv small.csv
        as_predict model small.csv
    done
    touch enough
    wait $small
    wait $large
    for size in small large; do
        for run in 1 2; do trainer predict model/000$run $size.csv --quiet | md5sum | cut -d' ' -f1; done >expected
        run -1 grep -v -F -f expected $size.hashes
    done
}

@test "a damaged or missing model is logged, and the old one goes on" {
    serve model
    head -c 5000 model/0001/best.h5 >model/model.h5 # over the old file, as cp would
    eventually grep -q "model/model.h5 .*; still serving model" server.log
    rm model/model.h5
    eventually grep -q "no model is published\|there is no model.h5" server.log
    sends_csv small.csv
    as_predict model/0002 small.csv
    cp model/0001/best.h5 model/model.h5
    eventually metric_is trainer_model_reloads_total 1
    sends_csv small.csv
    as_predict model/0001 small.csv
    (($(metric trainer_model_reload_failures_total) >= 2))
}

refuses_connections() {
    ! ask --output /dev/null "$URL/ping" 2>/dev/null
}

@test "SIGTERM finishes a request that has begun" {
    serve model
    exec 5<>"/dev/tcp/127.0.0.1/$PORT"
    printf 'POST /predict HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Type: text/csv\r\nContent-Length: %d\r\n\r\n' \
        "$(wc -c <large.csv)" >&5
    read -r -t 60 output <&5
    stdout_has "100 Continue"
    kill "$SERVER"
    eventually refuses_connections
    cat large.csv >&5
    output=$(timeout 60 sed '1,/^sold,/{/^sold,/!d}' <&5)
    as_predict model large.csv
    server_exits_cleanly
}
