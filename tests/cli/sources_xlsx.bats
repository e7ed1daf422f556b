#!/usr/bin/env bats
# Workbooks, as LibreOffice and Python's libraries write them.
load sources_helpers

# repack SED: changed.xlsx, whose first sheet has been through that script.
repack() {
    unzip -qo "$FIXTURES/book.xlsx" -d unpacked
    sed -i "$1" unpacked/xl/worksheets/sheet1.xml
    rm -f changed.xlsx
    (cd unpacked && zip -qr ../changed.xlsx .)
}

@test "a sheet with a title, formulas and a total gives the examples of the CSV, in both epochs" {
    reads_as_sales "$FIXTURES/book.xlsx"
    reads_as_sales "$FIXTURES/book1904.xlsx:sales"
    succeeds preview
    stderr_has "book1904.xlsx:Sales: the table starts on line 3"
    stderr_has "taken for a footer"
    serves_every_command "$FIXTURES/book.xlsx"
}

@test "another sheet is named after a colon, and its cells are read by their formats" {
    cells "$FIXTURES/book.xlsx:Odd cells" clock,wait,share,failed
    stdout_is "06:30:00,91800,0.125,#N/A" 23:59:59,90,0.25,7 "00:00:01,0,1E-007,#DIV/0!"
    succeeds predict echo "$FIXTURES/book.xlsx:Odd cells" --keep note
    stdout_has $'two words,'
    stdout_has $'"two\nlines",'
    stdout_has '_x0041_ & <b>,'
    refuses "$FIXTURES/book.xlsx:Sheet2" "has no sheet 'Sheet2'; it has Sales, Odd cells"
}

@test "an error names the row of the sheet, whatever line breaks its cells hold" {
    refuses "$FIXTURES/book.xlsx:Odd cells" "book.xlsx:Odd cells:4: column 'failed' is a number" "columns: {failed: number}"
}

@test "formulas that were never calculated are not taken for gaps or zeros" {
    refuses "$FIXTURES/uncalculated.xlsx" "cell J4 has a formula that was never calculated"
    refuses "$FIXTURES/zeros.xlsx" "cell B2 has a formula that was never calculated"
}

@test "cells need not state their places, and may hold their own text" {
    repack 's/<row r="[0-9]*"/<row/g; s/<c r="C4"[^>]*><v>[0-9]*<\/v>/<c t="inlineStr"><is><r><t>east<\/t><\/r><r><t>_x002F_west<\/t><\/r><rPh><t>x<\/t><\/rPh><\/is>/'
    grep -q inlineStr unpacked/xl/worksheets/sheet1.xml
    reads_as_sales changed.xlsx
}

@test "numbers that were typed as text may have a decimal comma" {
    repack 's/<c r="\(F[0-9]*\)"[^>]*><v>\([0-9]*\)\.\([0-9]*\)</<c r="\1" t="str"><v>\2,\3</g'
    grep -q '>1,38<' unpacked/xl/worksheets/sheet1.xml
    reads_as_sales changed.xlsx
}

@test "a damaged or cut workbook is exit 3" {
    head -c 6000 "$FIXTURES/book.xlsx" >cut.xlsx
    refuses cut.xlsx "cut.xlsx is damaged or cut short"
    repack 's/<\/sheetData>.*//'
    refuses changed.xlsx "changed.xlsx is damaged (no element found"
    repack 's/<c r="D5"/<c r="A5"/'
    refuses changed.xlsx "cell A5 is out of place"
    repack 's/<worksheet /<!DOCTYPE worksheet [<!ENTITY a "b">]>&/'
    refuses changed.xlsx "a document type declaration"
    refuses "$FIXTURES/sales.csv:Sheet1" "is a single table; leave out ':Sheet1'"
    configure "train: {x: '$FIXTURES/book.xlsx', y: '$FIXTURES/book.xlsx'}, target: y"
    exits 3 fit
}
