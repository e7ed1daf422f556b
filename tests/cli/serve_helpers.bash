# Starting a server on a free port of loopback, and talking to it. A test's teardown stops it.
# shellcheck disable=SC2154,SC2034 # bats's `run` sets output, and the tests read PORT
load helpers

teardown() {
    [[ -z ${SERVER:-} ]] || stop_serving
}

# eventually COMMAND...: it succeeds within a minute.
eventually() {
    for _ in $(seq 1200); do
        ! "$@" || return 0
        sleep 0.05
    done
    fail "never true: $*"$'\n'"$(cat server.log 2>&1)"
}

has_started_or_ended() {
    [[ -s server.url ]] || ! kill -0 "$SERVER"
}

# serve ARGUMENT...: sets URL, PORT and SERVER, and logs to server.log.
serve() {
    [[ -z ${SERVER:-} ]] || stop_serving
    rm -f server.url
    "$TRAINER" serve --port 0 --threads 2 "$@" >server.url 2>server.log 3>&- &
    SERVER=$!
    eventually has_started_or_ended
    URL=$(<server.url) PORT=${URL##*:}
    [[ $URL == http://127.0.0.1:* ]] || fail "no URL: $(<server.log)"
}

server_exits_cleanly() {
    local server=$SERVER
    SERVER=
    wait "$server" || fail "the server exited with $?: $(<server.log)"
}

stop_serving() {
    kill "$SERVER"
    server_exits_cleanly
}

ask() {
    curl --silent --show-error --noproxy '*' --max-time 120 "$@"
}

# replies STATUS PATH [CURL_ARGUMENT...]: the body goes to $output, and the headers to the file `headers`.
replies() {
    local code
    code=$(ask --output reply --dump-header headers --write-out '%{http_code}' "$URL$2" "${@:3}")
    output=$(tr -d '\0' <reply)
    [[ $code == "$1" ]] || fail "$2 gave $code, not $1"
}

# sends_csv FILE [QUERY]
sends_csv() {
    replies 200 "/predict${2:-}" --header 'Content-Type: text/csv' --data-binary "@$1"
}

# as_predict MODEL SOURCE [FLAG...]: $output is what predict writes.
as_predict() {
    diff <(trainer predict "$@" --quiet) - <<<"$output"
}

# as_predict_json MODEL SOURCE [FLAG...]: the predictions of $output are those that predict writes.
as_predict_json() {
    diff <(trainer predict "$@" --format jsonl --quiet | jq -c .) <(jq -c '.predictions[]' <<<"$output")
}

# metric SERIES: its value.
metric() {
    ask "$URL/metrics" | awk -v series="$1" '$1 == series { print $2 }'
}

metric_is() {
    [[ $(metric "$1") == "$2" ]]
}
