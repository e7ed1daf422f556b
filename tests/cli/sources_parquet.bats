#!/usr/bin/env bats
# Parquet files and folders, as pyarrow, pandas and DuckDB write them, and predictions in Parquet.
load sources_helpers

setup() {
    common_setup
    [[ -e ${TRAINER%/*}/trainer-parquet.so || $BATS_TEST_DESCRIPTION == without* ]] ||
        skip "the Parquet module is not built"
}

@test "each writer's file gives the examples of the CSV, on the clock of its zone" {
    reads_as_sales "$FIXTURES/pyarrow.parquet"
    reads_as_sales "$FIXTURES/pandas.parquet" "ignore: id, validation: 0.3, split_key: id"
    # DuckDB keeps the instant alone.
    reads_as_sales "$FIXTURES/duckdb.parquet" "ignore: id, columns: {at: {type: datetime, to_timezone: Europe/Paris}}"
    serves_every_command "$FIXTURES/pandas.parquet"
}

@test "stated types are believed" {
    cells "$FIXTURES/types.parquet" half,single,huge,key,uuid
    stdout_is 0.5,0.1,18446744073709551615,1000000000000000000000000000001,00000000-0000-0000-0000-0000000000ab \
        1.5,0.2,0,-2,01000000-0000-0000-0000-0000000000ab -2,0.3,,,02000000-0000-0000-0000-0000000000ab
    cells "$FIXTURES/types.parquet" nanos,india,clock,wait
    stdout_is "1969-12-31 12:00:00.250000,1970-01-01 05:30:00+05:30,06:30:00,1.5" \
        ",1970-01-02 05:29:59+05:30,23:59:59,86400" "2024-02-29 00:00:00,,,"
    cells "$FIXTURES/types.parquet" user.age,user.home.town,tags,nothing
    stdout_is '30,Oslo,"red;big",' ,,, ,Rome,small,
    cells "$FIXTURES/int96.parquet" at
    stdout_is "1969-12-31 12:00:00.250000" "2500-01-01 00:00:00"
    configure "train: '$FIXTURES/types.parquet', target: y, input: [zip, grade]"
    succeeds preview
    stdout_has zip=01234,zip=75001
    stdout_has grade=10,grade=30
}

@test "lists of numbers are arrays, and what cannot be read matters only if it is used" {
    run examples "train: '$FIXTURES/types.parquet', target: y, input: {v: vector, g: grid},
        columns: {vector: {type: array, scale: none}, grid: {type: array, scale: none}, y: {type: number, scale: none}}"
    stdout_has $'\n1,2,0,1,2,3,4,5,1\n3,4,1,1,2,3,4,5,2\n5,6,2,1,2,3,4,5,3'
    configure "train: '$FIXTURES/types.parquet', target: y, input: grid"
    succeeds check --set 'model=[flatten, dense: 1]'
    stdout_has "[3, 2]"
    refuses "$FIXTURES/types.parquet" "column 'ragged' cannot be read: its lists differ in length" "input: ragged"
    refuses "$FIXTURES/types.parquet" "it holds maps" "input: map"
    refuses "$FIXTURES/periods.parquet" "column 'month' cannot be read: it holds pandas periods"
    refuses "$FIXTURES/types.parquet" "types.parquet: row 2: column 'rate' is a number, but this row has 'inf'" "input: rate"
}

@test "a folder of parts is one table, with a column for each key" {
    cp -r "$FIXTURES/parts" .
    mkdir parts/_temporary
    cp "$FIXTURES/pyarrow.parquet" parts/_temporary
    touch parts/_SUCCESS parts/region=north/.part-0.parquet.crc
    reads_as_sales parts
    reads_as_sales "parts/region=*/*.parquet"
    mv parts/region=north parts/region=__HIVE_DEFAULT_PARTITION__
    cells parts/region=__HIVE_DEFAULT_PARTITION__ region,units
    [[ $output == ,7$'\n'* ]]
    : >parts/region=east%2Fwest/part-1.parquet
    refuses parts "part-1.parquet is damaged"
    mkdir parts/_delta_log
    refuses parts "Delta or Iceberg"
}

@test "many row groups give the same examples on any threads, in memory or spilled" {
    awk 'BEGIN { print "x,word,y,pair"; split("a bb ccc", words)
        for (i = 0; i < 100000; i++) printf "%d,%s,%d,%d %d\n", i % 7, words[i % 3 + 1], i % 5, i % 11, i % 11 }' >long.csv
    keys="target: y, columns: {pair: array, kind: {type: category, from: x}}"
    expected=$(examples "train: long.csv, $keys" | cksum)
    configure "train: '$FIXTURES/long.parquet', $keys"
    [[ $(trainer preview --rows all --threads 3 | cksum) == "$expected" ]]
    [[ $(trainer preview --rows all --threads 1 --set memory_limit=64MiB | cksum) == "$expected" ]]
    succeeds preview --rows all --set data.rows=9000
    [[ $(wc -l <<<"$output") == 9001 ]]
}

@test "a cut or damaged file is exit 3, but damage to a column that is not used goes unread" {
    head -c 5000 "$FIXTURES/pyarrow.parquet" >cut.parquet
    refuses cut.parquet "cut.parquet is damaged, cut short or encrypted (No magic bytes found at end of file);"
    cp "$FIXTURES/pyarrow.parquet" flipped.parquet
    overwrite flipped.parquet 50 XX # within the first page of `id`
    refuses flipped.parquet "a page of 'id' differs from its checksum" "input: id"
    reads_as_sales flipped.parquet
    gzip <"$FIXTURES/pyarrow.parquet" >packed.parquet.gz
    refuses packed.parquet.gz "neither packed nor piped"
}

@test "predict writes Parquet, over its own earlier file but never over its source" {
    cp "$FIXTURES/pyarrow.parquet" sales.parquet
    configure "train: sales.parquet, input: [price, y], target: region"
    succeeds fit --output run
    succeeds predict run sales.parquet --keep y,shop -o answers.parquet
    succeeds predict run sales.parquet --keep y,shop,id -o answers.parquet
    trainer predict run sales.parquet --keep y,shop,id -o answers.csv
    cells answers.csv y,shop,id,region
    expected=$output
    cells answers.parquet y,shop,id,region
    [[ $output == "$expected" && $output == *'"the ""big"", one",9007199254740995,'* ]]
    cells answers.parquet region.north
    paste <(echo "$output") <(sed '1d; s/.*,//' answers.csv) | awk '($1 - $2) ^ 2 > 1e-12 { exit 1 } END { exit NR != 24 }'
    exits 2 predict run sales.parquet -o sales.parquet
    cmp sales.parquet "$FIXTURES/pyarrow.parquet"
}

@test "kept columns of Parquet keep their types in Parquet" {
    kept=y,single,huge,key,nanos,clock,wait,tags
    cells "$FIXTURES/types.parquet" $kept
    expected=$output
    succeeds predict echo "$FIXTURES/types.parquet" --keep $kept,india -o answers.parquet
    cells answers.parquet $kept
    [[ $output == "$expected" ]]
    # Text would have kept its offset.
    cells answers.parquet india
    stdout_has "1970-01-01 23:59:59+00:00"
}

@test "names that differ only in letter case are not written to Parquet under others" {
    printf '%s\n' y,id,ID 1,2,3 >t.csv
    cells t.csv id,ID
    exits 2 predict echo t.csv --keep id,ID -o answers.parquet
    stderr_has "differ only in letter case"
    [[ ! -e answers.parquet ]]
}

@test "a name is never a pattern, a URL or SQL to the library" {
    cp "$FIXTURES/pyarrow.parquet" "it's [a]*.parquet"
    cp "$FIXTURES/long.parquet" "it's a.parquet"
    cells "it's [a]*.parquet" y
    [[ $(wc -l <<<"$output") == 24 ]]
    printf '%s\n' "y,\"a\"\"' FROM x; --\"" $'1,"two\nlines"' >t.csv
    succeeds predict echo t.csv --keep "y,a\"' FROM x; --" -o "it's [b].parquet"
    succeeds predict echo "it's [b].parquet" --keep "a\"' FROM x; --"
    stdout_has $'"two\nlines"'
}

@test "without the module, the message says how to get it" {
    configure "train: '$FIXTURES/pyarrow.parquet', target: y"
    TRAINER_MODULES=$PWD exits 6 fit
    stderr_has "sh .make/setup && make"
}
