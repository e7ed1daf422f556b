#!/usr/bin/env bats
# Tables of many columns under a limit of memory.
load helpers

# write_wide COLUMNS CLASSES: of numbers if CLASSES is 0.
write_wide() {
    awk -v columns="$1" -v classes="$2" 'BEGIN {
        for (row = -1; row < 24; row++) {
            for (i = 0; i < columns; i++)
                printf "%s,", (row < 0 ? "c" i : classes ? "k" (row + i) % classes : (row * 7 + i) % 31)
            print (row < 0 ? "y" : row % 5)
        }
    }' >table.csv
    cat >model.yaml <<'YAML'
device: cpu
threads: 2
data: {train: table.csv, target: y, validation: 4}
model: [dense: 1]
training: {max_steps: 1, batch_size: 4}
YAML
}

# The sanitizers' own memory counts as the process's.
peaked_within() {
    [[ $(ldd "$TRAINER") == *libasan* ]] || json_holds ".peak_memory_bytes <= $1"
}

@test "a wide table trains within the memory that check foretells" {
    local shape bytes
    for shape in "6000 0" "2000 12"; do
        write_wide "${shape% *}" "${shape#* }"
        succeeds check --json
        bytes=$(jq .memory_bytes <<<"$output")
        succeeds fit --json --output "out$bytes"
        peaked_within "$bytes"
    done
}

@test "a table that is too wide is refused within the limit, and fewer of its columns train" {
    write_wide 20000 0
    exits 6 fit --json --set memory_limit=64MiB
    json_holds '.error | contains("columns and classes take at least")'
    peaked_within "64 * 1048576"
    succeeds fit --json --set memory_limit=64MiB --set 'data.input=[c1, c2]'
    peaked_within "64 * 1048576"
}
