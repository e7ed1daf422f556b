# What the tests of Parquet, workbooks, JSON and databases share.
# shellcheck disable=SC2154 # bats's `run` sets output
load helpers

FIXTURES=$ROOT/tests/fixtures/sources
SALES_INPUTS="input: [region, shop, units, price, open, day, at]"

# configure DATA: model.yaml, for the keys of a `data` section.
configure() {
    printf 'data: {%s}\nmodel: [dense: auto]\ntraining: {epochs: 2}\n' "$1" >model.yaml
}

# examples DATA: prints them all.
examples() {
    configure "$1"
    trainer preview --rows all
}

# reads_as_sales SOURCE [KEYS]: it gives the examples that sales.csv gives, under the same further keys.
reads_as_sales() {
    local keys="target: y, ${2:-$SALES_INPUTS}"
    examples "train: '$FIXTURES/sales.csv', $keys" >expected.csv
    examples "train: \"$1\", $keys" >found.csv
    [[ $(wc -l <found.csv) -gt 10 ]]
    diff expected.csv found.csv
}

# cells SOURCE COLUMNS [FLAG...]: leaves in $output those columns as text, less the header. The source needs a y.
cells() {
    if [[ ! -d echo ]]; then
        printf 'y,z\n1,2\n2,5\n' >echo.csv
        echo '{data: {train: echo.csv, target: z}, model: [dense: 1], training: {epochs: 1}}' >echo.yaml
        trainer fit echo.yaml --output echo --quiet >/dev/null
    fi
    succeeds predict echo "$1" --keep "$2" --verbatim "${@:3}"
    output=$(sed '1d; s/,[^,]*$//' <<<"$output")
}

# refuses SOURCE MESSAGE [KEYS]: fit ends with exit 3, and publishes nothing.
refuses() {
    configure "train: \"$1\", target: y, ${3:-}"
    exits 3 fit --output refused
    stderr_has "$2"
    [[ ! -e refused/model.h5 ]]
}

# serves_every_command SOURCE [FLAG...]: init chooses as for sales.csv, and the model answers alike for both.
serves_every_command() {
    trainer init "$FIXTURES/sales.csv" --target y --quick | grep -v -e train: -e '^#' >expected.yaml
    trainer init "$1" --target y --quick "${@:2}" >model.yaml
    grep -v -e train: -e database: -e '^#' model.yaml | diff expected.yaml -
    succeeds fit --set training.epochs=2 --output run
    diff <(trainer predict run "$FIXTURES/sales.csv") <(trainer predict run "$1" || echo failed)
    succeeds eval run --data "$FIXTURES/sales.csv" --json
    local metrics columns
    metrics=$(jq -c .metrics <<<"$output")
    succeeds eval run --data "$1" --json
    json_holds ".rows == 24 and .metrics == $metrics"
    columns=$(trainer drift run "$FIXTURES/sales.csv" --json | jq -c .columns)
    succeeds drift run "$1" --json
    json_holds ".columns.price and .columns == $columns"
}

# overwrite FILE OFFSET TEXT
overwrite() {
    chmod u+w "$1"
    printf '%s' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
