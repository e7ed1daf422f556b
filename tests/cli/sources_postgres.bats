#!/usr/bin/env bats
# Queries on a PostgreSQL server, which this file starts on loopback and stops.
load sources_helpers

PASSWORD=s3cret-w0rd

# The server refuses to run as root.
as_server() {
    if [[ $(id -u) == 0 ]]; then setpriv --reuid nobody --regid nogroup --clear-groups "$@"; else "$@"; fi
}

sql() {
    PGPASSWORD=$PASSWORD "$PROGRAMS/psql" -XqAt -v ON_ERROR_STOP=1 "postgresql://ann@127.0.0.1:$PORT/postgres" "$@"
}

setup_file() {
    unset "${!PG@}"
    PROGRAMS=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    [[ -x $PROGRAMS/initdb ]] || return 0
    SERVER=$(mktemp -d /tmp/trainer-postgres.XXXXXX) # where the server's user can reach it
    export PROGRAMS SERVER PORT PGPASSFILE=$SERVER/none
    cd "$SERVER" || return
    echo "$PASSWORD" >password
    [[ $(id -u) != 0 ]] || chown -R nobody .
    as_server "$PROGRAMS/initdb" -D data -U ann --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync >/dev/null
    for _ in 1 2 3 4 5; do
        PORT=$((20000 + RANDOM % 10000))
        as_server "$PROGRAMS/pg_ctl" start -s -D data -l log -o "-h 127.0.0.1 -p $PORT -k '' -F -c autovacuum=off \
            -c timezone=Europe/Paris -c datestyle=German -c extra_float_digits=-10" 3>&- && break
    done
    [[ -e data/postmaster.pid ]]
    sql -c "CREATE TABLE sales (id bigint, region text, shop varchar, units int, price numeric(6, 2), open bool,
        day date, at timestamptz, y float8)" -c "\copy sales FROM '$FIXTURES/sales.csv' CSV HEADER"
}

teardown_file() {
    [[ -n ${SERVER:-} ]] || return 0
    cd "$SERVER" && as_server "$PROGRAMS/pg_ctl" stop -s -D data -m immediate
    cd / && rm -rf "$SERVER"
}

setup() {
    common_setup
    [[ -n ${SERVER:-} ]] || skip "PostgreSQL is not installed"
    URL=postgresql://ann:$PASSWORD@127.0.0.1:$PORT/postgres
}

@test "a query gives the examples of the CSV, whatever styles the server prefers" {
    reads_as_sales "SELECT * FROM sales ORDER BY id" "$SALES_INPUTS, database: '$URL'"
    PGPASSWORD=$PASSWORD serves_every_command "SELECT * FROM sales ORDER BY id" --set "data.database=$URL"
}

@test "stated types are believed, and those that cannot be sorted are still read" {
    sql -c "CREATE TYPE zip AS ENUM ('01234', '75001')"
    cat >q.sql <<'SQL'
SELECT y, (y || '.5')::float8 / 3 AS third, ARRAY[[y, 2], [3, 4]] AS grid, z::zip AS zip, '{"a": 1}'::json AS blob,
       E'it\'s; ORDER BY' || $x$ ; $x$ AS text, 10::numeric ^ 20 + y AS key
FROM (VALUES (1, '01234'), (0, '75001')) AS v (y, z) /* a /* nested */ ORDER BY y; */
SQL
    cells q.sql third,text --set "data.database=$URL"
    stdout_is "0.5,\"it's; ORDER BY ; \"" "0.16666666666666666,\"it's; ORDER BY ; \""
    run examples "train: q.sql, database: '$URL', input: {g: grid, z: zip}, target: y,
        columns: {grid: {type: array, scale: none}, y: {type: number, scale: none}}"
    stdout_has $'zip=75001'
    stdout_has $'\n0,2,3,4,0,1,0,0\n1,2,3,4,1,0,0,1'
}

@test "an array of text is its items, joined as any list's are" {
    cat >q.sql <<'SQL'
SELECT y, tags FROM (VALUES (1, ARRAY['red', 'a, "b" \ {c}', NULL, 'NULL']), (2, '{}'), (3, '[0:0]={big}')) AS v (y, tags) ORDER BY y
SQL
    cells q.sql y,tags --set "data.database=$URL"
    stdout_is '1,"red;a, ""b"" \ {c};;NULL"' 2, 3,big
}

@test "an array of booleans is a list of numbers" {
    cat >q.sql <<'SQL'
SELECT y, flags FROM (VALUES (0, ARRAY[[true, false], [false, true]]), (1, '{{f,f},{t,t}}')) AS v (y, flags) ORDER BY y
SQL
    run examples "train: q.sql, database: '$URL', input: flags, target: y,
        columns: {flags: {type: array, scale: none}, y: {type: number, scale: none}}"
    stdout_has $'\n1,0,0,1,0\n0,0,1,1,1'
}

@test "no password is stored or shown" {
    for url in "$URL" "postgresql://ann@127.0.0.1:$PORT/postgres?password=$PASSWORD&sslmode=disable"; do
        configure "train: SELECT * FROM sales ORDER BY id, target: y, input: price, validation: 0.3, database: '$url'"
        echo 'tune: {trials: 2, space: {training.batch_size: [4, 8]}}' >>model.yaml
        mkdir -p made
        {
            trainer fit --output made/run --json --junit made/report.xml
            trainer tune --output made/run --set "data.database=$url" --json
            trainer check --json && trainer inspect made/run --json && trainer runs made/run
            trainer export made/run -o made/model.onnx
            trainer init "SELECT * FROM sales" --target y --set "data.database=$url"
        } >made/shown 2>&1 || fail "$(tail -n 3 made/shown)"
        grep -q "postgresql://ann@127.0.0.1:$PORT/postgres" made/run/model.h5
        run -1 grep -rl "$PASSWORD" made
    done
    exits 3 eval made/run
    stderr_has "give it in PGPASSWORD"
    PGPASSWORD=$PASSWORD succeeds eval made/run
}

@test "no error repeats a password" {
    for url in "${URL/ann/bob}" "$URL?unknown=1" "${URL/@/%zz@}" "${URL/@/@x@}" "${URL/@//x@}" "${URL/postgresql/mysql}" \
        "host=127.0.0.1 password=$PASSWORD"; do
        run trainer init "SELECT * FROM sales" --target y --set "data.database=$url" --json
        [[ $status == [23] ]]
        stdout_lacks "$PASSWORD"
    done
    run -2 trainer init "$URL" --target y
    stdout_lacks "$PASSWORD"
    run -2 trainer init "SELECT * FROM sales" --target y --set "data.databse=$URL"
    stdout_lacks "$PASSWORD"
}

@test "a query can only read" {
    sql -c "CREATE SEQUENCE counter"
    refuses "SELECT nextval('counter') AS x, y FROM sales" "in a read-only transaction" "database: '$URL'"
    echo "DELETE FROM sales RETURNING price, y" >q.sql
    cells "$FIXTURES/sales.csv" y
    exits 3 predict echo q.sql --set "data.database=$URL"
    stderr_has "in a read-only transaction"
    [[ $(sql -c "SELECT count(*) FROM sales") == 24 ]]
}

@test "rows that an update has moved resume their run, and changed ones start another" {
    sql -c "CREATE TABLE moved AS SELECT * FROM sales"
    configure "train: 'SELECT price, y FROM moved', target: y, validation: 0.3, database: '$URL'"
    succeeds fit
    sql -c "UPDATE moved SET y = y WHERE open"
    succeeds fit --resume --json --set training.epochs=3
    json_holds '.resumed_from_step == 2'
    sql -c "UPDATE moved SET y = y + 1 WHERE NOT open"
    exits 3 fit --resume --set training.epochs=4
    stderr_has "the data has changed"
}

@test "a connection that is lost midway, or a locked table, is exit 3" {
    refuses "SELECT i AS x, i AS y, CASE WHEN i = 3000 THEN pg_terminate_backend(pg_backend_pid()) END AS z
        FROM generate_series(1, 5000) AS i ORDER BY 1" "the connection was lost" "database: '$URL'"
    configure "train: SELECT * FROM sales ORDER BY id, target: y, database: '$URL?options=-clock_timeout%3D50'"
    run sql -c BEGIN -c "LOCK sales" -c "\! '$TRAINER' fit --output run || echo exit \$?"
    stdout_has "a table is locked"
    stdout_has "exit 3"
    [[ ! -e run/model.h5 ]]
}

@test "a signal ends the wait for a query, and cancels it on the server" {
    configure "train: 'SELECT pg_sleep(100)::text AS x, 1 AS y ORDER BY 2', target: y, database: '$URL'"
    sleeping="SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    "$TRAINER" fit 3>&- &
    until [[ $(sql -c "$sleeping") == 1 ]]; do kill -0 $! && sleep 0.1 || return; done
    kill -TERM $!
    wait $! || code=$?
    [[ $code == 143 ]]
    for _ in {1..300}; do [[ $(sql -c "$sleeping") == 0 ]] && return || sleep 0.1; done
    fail "the query still runs"
}
