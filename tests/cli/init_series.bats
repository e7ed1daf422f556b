#!/usr/bin/env bats
# trainer init --window: the order and the series that it finds in synthetic tables.
load helpers

# rows COUNT HEADER AWK: t.csv, with a row for each i from 0, which ends in a target; `day(n)` is a date.
rows() {
    awk -v rows="$1" -v OFS=, 'function day(n) { return sprintf("2023-01-%02d", n + 1) }
        BEGIN { split("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec", months, " ")
                for (i = 0; i < rows; i++) { y = i * 37 % 101 + 0.5; '"$3"' } }' | cat <(echo "$2,y") - >t.csv
}

# finds ORDER SERIES [WINDOW]: with no warning; each is empty if the config is to lack it.
finds() {
    succeeds init t.csv --target y --window "${3:-3}" --strict
    printf '%s\n' "$output" >model.yaml
    [[ $(sed -n 's/ *#.*//; s/^    order_by: //p' model.yaml) == "$1" ]] || fail "order_by is not '$1'"
    [[ $(sed -n 's/ *#.*//; s/^    series: //p' model.yaml) == "$2" ]] || fail "series is not '$2'"
}

takes_as_input() {
    succeeds check model.yaml --json
    json_holds ".columns.$1.role == \"input\""
}

@test "several columns name a series, and flags and measurements do not" {
    rows 180 date,promo,stock,store,item 'print day(int(i / 6)), int(y) % 2, int(y), "s" i % 2, "i" i % 3, y'
    finds date "[store, item]"
    stdout_has "6 series"
    rows 360 date,a,b,c 'print day(int(i / 12)), i % 2, int(i / 2) % 2, int(i / 4) % 3, y'
    finds date "[a, b, c]"
}

@test "series that are shorter than the window are padded" {
    rows 200 date,store 'print day(int(i / 20)), "s" i % 20, y'
    finds date store 14
    stdout_has "pad: true"
}

@test "long and zero-padded ids name series" {
    rows 120 meter,date 'print "115292150460684697" i % 4, day(int(i / 4)), y'
    finds date meter
    stdout_has "4 series"
    rows 120 branch 'print "00" int(i / 40), y'
    finds "" branch
    rows 60 id,date 'print (i % 2 ? "01" : "1"), day(int(i / 2)), y'
    finds date id
}

@test "a year and its parts order the rows" {
    rows 120 year,mon 'print 2010 - int(i / 12), months[12 - i % 12], y'
    finds "[year, mon]" ""
    takes_as_input mon
    rows 160 year,period,city 'print 2000 + int(i / 8), "Q" int(i / 2) % 4 + 1, "c" i % 2, y'
    finds "[year, period]" city
    rows 96 year,month,day,hour 'print (i < 48 ? "2023,12," 30 + int(i / 24) : "2024,1," int(i / 24) - 1), i % 24, y'
    finds "[year, month, day, hour]" ""
    rows 192 date,time,site 'print day(int(i / 48)), sprintf("%02d:00", int(i / 2) % 24), "s" i % 2, y'
    finds "[date, time]" site
}

@test "seasons are no series, and a fiscal year keeps the file's order" {
    rows 120 year,term 'split("Winter Spring Summer Fall", terms, " "); print 1990 + int(i / 4), terms[i % 4 + 1], y'
    finds "" ""
    rows 120 year,month 'print 2000 + int(i / 12), months[(i + 6) % 12 + 1], y'
    finds "" ""
    rows 120 year,machine 'print 1990 + int(i / 4), "M" i % 4 + 1, y'
    finds year machine
}

@test "a count that starts again parts the series, and is an age" {
    local count='if (++n > 70 + 9 * unit) { n = 1; unit++ }'
    rows 440 motor,flight "$count; print unit + 1, n, y"
    finds flight motor
    takes_as_input flight
    rows 200 engine,flight 'print i % 5, int(i / 5), y'
    finds flight engine
    rows 440 cycle,x "$count; print n, i * 53 % 89 / 7, y"
    succeeds init t.csv --target y --json
    json_holds '.left_out == {}'
    succeeds init t.csv --target y --window 3
    stderr_has "column 'cycle' starts again"
}

@test "dates that order nothing, and a spreadsheet's day numbers, get a warning" {
    rows 120 date 'print day(int(i / 4)), y'
    succeeds init t.csv --target y --window 3
    stderr_has "windows follow the file's order"
    rows 120 order_date,salary 'print 45000 + i * 7 % 50, 40000 + i * 53 % 89, y'
    succeeds init t.csv --target y
    stderr_has "column 'order_date' seems to hold a spreadsheet's day numbers"
    stderr_lacks salary
}

@test "times as Java and JavaScript write them order the rows" {
    rows 30 when 'print day(29 - i) "T10:00+01:00[Europe/Paris]", y'
    finds when ""
    rows 30 when 'print "Jan " 30 - i " 2023 10:00:00 GMT+0100 (Central European Standard Time)", y'
    finds when ""
}

@test "several columns part a count that starts again, and a day may end at 24:00" {
    rows 180 subject,trial,sample 'print "s" int(i / 60), int(i / 20) % 3 + 1, i % 20, y'
    finds sample "[subject, trial]"
    rows 120 run,elapsed 'print int(i / 30) + 1, i % 30 / 2, y'
    finds "" run
    rows 120 date,time 'print day(int(i / 24)), sprintf("%02d:00", i % 24 + 1), y'
    finds "[date, time]" ""
}

@test "signs of an order or of series that init cannot settle get a warning" {
    rows 96 month 'print months[12 - i % 12] "-" 20 - int(i / 12), y'
    succeeds init t.csv --target y --window 3
    stderr_has "column 'month' is named like a time"
    rows 120 step 'print i % 30, y'
    succeeds init t.csv --target y --window 3
    stderr_has "column 'step' starts again"
    rows 30 sensor,date 'print "s" i % 3, day(i), y'
    succeeds init t.csv --target y --window 3
    stderr_has "windows mix the rows of all values of column 'sensor'"
}

@test "more is held out where the latest rows have no target yet" {
    rows 100 t 'print i, (i < 75 ? y : "")'
    succeeds init t.csv --target y --window 3
    stdout_has "validation: 0.4"
}
