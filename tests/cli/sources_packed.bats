#!/usr/bin/env bats
# Zip archives, and NumPy's.
load sources_helpers

@test "a zip archive's only file is read, and one of several is named after a colon" {
    mkdir -p export __MACOSX/export
    cp "$FIXTURES/sales.csv" export
    echo junk >__MACOSX/export/._sales.csv
    zip -qr sales.zip export __MACOSX
    reads_as_sales sales.zip
    zip -qj sales.zip "$FIXTURES/sales.jsonl"
    refuses sales.zip "say which file to read, as in sales.zip:export/sales.csv; it has export/sales.csv, sales.jsonl"
    reads_as_sales sales.zip:export/sales.csv
    reads_as_sales sales.zip:sales.jsonl
}

@test "an archive that is cut, altered, locked or past the limit is exit 3" {
    zip -qj0X stored.zip "$FIXTURES/sales.csv"
    head -c 1000 stored.zip >cut.zip
    refuses cut.zip "cut.zip is damaged or cut short"
    cp stored.zip altered.zip
    overwrite altered.zip "$(grep -abo 4.625 stored.zip | head -n 1 | cut -d: -f1)" 5
    refuses altered.zip "CRC error"
    zip -qj -P word locked.zip "$FIXTURES/sales.csv"
    refuses locked.zip "protected by a password"
    # The top byte of the size that the list of files states.
    overwrite stored.zip $(($(grep -abo $'PK\1\2' stored.zip | cut -d: -f1) + 27)) z
    refuses stored.zip "expands past the limit, which is 1 GiB or 500 times its own size"
}

@test "compressed text that will pass the limit is refused before its rows are parsed" {
    # Were they parsed, the row with too many cells would be the error.
    { printf 'x,y\n1,2\n' && head -c 16M /dev/zero | tr '\0' '\n'; } | zstd -q >start.zst
    { printf '1,2,3\n' && head -c 64M /dev/zero | tr '\0' '\n'; } | zstd -q >more.zst
    for _ in {1..17}; do cat more.zst; done | cat start.zst - >vast.csv.zst
    refuses vast.csv.zst "expands past the limit"
    echo 3,4 | zstd -q | cat start.zst - >steep.csv.zst
    cells steep.csv.zst x,y
    stdout_is 1,2 3,4
    cells - x,y <steep.csv.zst
    stdout_is 1,2 3,4
}

@test "an .npz archive has a column for each array" {
    plain="{type: array, scale: none}"
    run examples "train: '$FIXTURES/arrays.npz', input: [x, turned, name], target: y,
        columns: {x: $plain, turned: $plain, y: {type: number, scale: none}}"
    stdout_has name=bé
    stdout_has $'\n4,5,6,7,4,5,6,7,0,1,0,0,8\n'
    run examples "train: {a: '$FIXTURES/arrays.npz:x', y: '$FIXTURES/arrays.npz'}, target: y, columns: {a: $plain, y: {type: number, scale: none}}"
    stdout_has $'\n8,9,10,11,9'
    refuses "$FIXTURES/arrays.npz" "column 'scale' cannot be read: it has no rows"
    refuses "$FIXTURES/arrays.npz:z" "has no array 'z'; it has x, turned, y, name, scale"
}
