#!/usr/bin/env bats
# SQLite files: their tables and views, and queries on them.
load sources_helpers

setup() {
    common_setup
    sqlite3 shop.db "CREATE TABLE sales (id INTEGER, region, shop, units INTEGER, price REAL, open BOOLEAN, day, at, y REAL)" \
        ".import --csv --skip 1 '$FIXTURES/sales.csv' sales" \
        "UPDATE sales SET open = open = 'True', units = nullif(units, ''), shop = nullif(shop, '')"
}

# The same rows, stored the other way round.
reverse_rows() {
    sqlite3 shop.db "CREATE TEMP TABLE t AS SELECT * FROM sales ORDER BY rowid DESC; DELETE FROM sales;
        INSERT INTO sales SELECT * FROM t"
}

@test "a table, a view and a query give the examples of the CSV" {
    reads_as_sales shop.db
    sqlite3 shop.db "CREATE VIEW ordered AS SELECT * FROM sales ORDER BY id; CREATE INDEX by_price ON sales (price, y)"
    reads_as_sales shop.db:SALES "input: price"
    reads_as_sales shop.db:ordered
    reads_as_sales "select * from sales order by id" "$SALES_INPUTS, database: shop.db"
    printf '\xef\xbb\xbf-- All; of them\r\nWITH s AS (SELECT * FROM sales)\r\nSELECT * FROM s ORDER BY id; -- by key\r\n' >q.sql
    reads_as_sales q.sql "$SALES_INPUTS, database: shop.db"
    serves_every_command shop.db:sales
    rm -r run
    serves_every_command "SELECT * FROM sales ORDER BY id" --set data.database=shop.db
}

@test "only the columns in use are fetched, and names stay names" {
    sqlite3 shop.db "CREATE TABLE \"a\"\"; DROP TABLE sales; --\" (\"x\"\" FROM sales; --\" PRIMARY KEY, y) WITHOUT ROWID;
        INSERT INTO \"a\"\"; DROP TABLE sales; --\" VALUES (2, 20), (1, 10);
        CREATE VIEW trap AS SELECT price, y, abs(-9223372036854775807 - 1) AS overflows FROM sales ORDER BY id"
    cells 'shop.db:a"; DROP TABLE sales; --' 'x" FROM sales; --,y'
    stdout_is 1,10 2,20
    reads_as_sales shop.db:trap "input: price"
    refuses shop.db:trap "integer overflow"
    refuses "shop.db:sales; DROP TABLE sales" "has no table 'sales; DROP TABLE sales'"
    refuses shop.db "say which table to read"
    refuses 'SELECT \"prise\", y FROM sales ORDER BY id' "no such column: prise" "database: shop.db"
}

@test "a query can only read" {
    before=$(cksum shop.db)
    for sql in "DELETE FROM sales RETURNING y" "ATTACH 'new.db' AS new" "VACUUM INTO 'new.db'"; do
        echo "$sql" >q.sql
        refuses q.sql "no query that only reads" "database: shop.db"
    done
    configure "train: 'SELECT * FROM sales; DELETE FROM sales', target: y, database: shop.db"
    exits 2 fit
    stderr_has "several statements"
    refuses "SELECT * FROM sales" "absent.db: cannot be read" "database: absent.db"
    configure "train: SELECT * FROM sales, target: y"
    exits 2 fit
    stderr_has "needs data.database"
    [[ $(cksum shop.db) == "$before" && ! -e new.db && ! -e absent.db ]]
}

@test "the same rows resume in whatever order they come, and changed rows start a new run" {
    for query in "SELECT price, y FROM sales" "SELECT price, y FROM sales ORDER BY region LIMIT 20"; do
        configure "train: '$query', target: y, validation: 0.3, database: shop.db"
        succeeds fit
        reverse_rows
        succeeds fit --resume --json --set training.epochs=3
        json_holds '.resumed_from_step == 2'
        sqlite3 shop.db "UPDATE sales SET y = y + 1 WHERE price = 1.38"
        exits 3 fit --resume --set training.epochs=4
        stderr_has "the data has changed"
    done
}

@test "a query with no order gets a warning where splits go by position, and an error where order has a meaning" {
    sqlite3 shop.db "CREATE VIEW loose AS SELECT * FROM sales"
    for source in "SELECT * FROM (SELECT * FROM sales ORDER BY id) /* ORDER BY id */" shop.db:loose; do
        configure "train: '$source', input: price, target: y, validation: 0.3, database: shop.db"
        succeeds preview
        stderr_has "has no ORDER BY"
        succeeds preview --strict --set data.split_key=id
        exits 2 preview --set data.split=ordered
        exits 2 preview --set data.window=2
    done
}

@test "a query is run once, though the published model is scored on it too" {
    configure "train: 'SELECT price, random() % 100 AS y FROM sales ORDER BY id', target: y, validation: 0.3, database: shop.db"
    succeeds fit --output run
    # With no learning, the new model is the published one, so the two differ only if their rows do.
    echo 'expect: [val_loss == published]' >>model.yaml
    succeeds fit --output run --json --set training.init=run/model.h5 --set 'training.optimizer={sgd: 1e-30}'
    json_holds '.expect[0].value == .expect[0].bound and .expect[0].value > 0'
}

@test "a table's bare name beside data.database is told to be a query" {
    refuses sales "to read from data.database, give a query" "database: shop.db"
}

@test "a cut or locked database is exit 3" {
    head -c 5000 shop.db >cut.db
    refuses cut.db:sales "cut.db is damaged"
    configure "train: shop.db, target: y"
    run sqlite3 shop.db "BEGIN EXCLUSIVE" ".system '$TRAINER' fit --output run || echo exit \$?"
    stdout_has "shop.db is locked by a writer"
    stdout_has "exit 3"
    [[ ! -e run/model.h5 ]]
}
