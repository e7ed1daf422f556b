#!/usr/bin/env bats
# What the README, the manual, the help pages and the examples' comments show is true of the program.
# shellcheck disable=SC2154 # bats's `run` sets stderr
load helpers

# blocks LANGUAGE FILE...: the contents of those fenced blocks, each ended by a NUL.
blocks() {
    local language=$1
    shift
    awk -v fence='```'"$language" '/^```/ { if (inside) printf "%c", 0; inside = $0 == fence; next } inside' "$@"
}

pages() {
    printf '%s\n' "$ROOT"/README.md "$ROOT"/docs/*.md
}

# Every command line that is shown anywhere, from the command's name up to a pipe, a redirection or a comment.
shown_commands() {
    mapfile -t files < <(pages)
    {
        blocks sh "${files[@]}" | tr -d '\0'
        sed -n 's/^#   //p' "$ROOT"/configs/*.yaml
        trainer help --man | sed -n '/^\.EX/,/^\.EE/{s/\\-/-/g; s/\\(aq/\x27/g; p}'
    } | sed ':join /\\$/{N; s/\\\n//; b join}' | sed -nE 's/ +#.*//; s/^(.*[ /(])?trainer ([a-z-])/\2/p'
}

# Stands in for a checkout that has been built.
lay_out_checkout() {
    mkdir build configs data
    ln -s "$TRAINER" build/trainer
    ln -s "$ROOT/data/samples" data/samples
    cp "$ROOT"/configs/*.yaml configs
}

# run_page FILE: runs its shell blocks, all but the lines that build or install.
run_page() {
    blocks sh "$ROOT/$1" | tr -d '\0' | grep -vE '\b(make|apt|tar) ' >page.sh
    grep -q 'trainer fit' page.sh
    PATH=$PWD/build:$PATH run --separate-stderr bash -e -o pipefail page.sh
    [[ $status == 0 ]] || fail "the commands of $1 ended with exit $status"
}

@test "the README's commands work" {
    lay_out_checkout
    run_page README.md
    stdout_has "published"
}

@test "the README shows the first example as it is" {
    diff <(blocks yaml "$ROOT/README.md" | tr -d '\0') <(sed 's/ *#.*//; /^$/d' "$ROOT/configs/fruit.yaml")
}

@test "the commands of the first steps work" {
    lay_out_checkout
    run_page docs/getting-started.md
    [[ -s runs/model/latest/report.html && $(wc -l <predictions.csv) == 401 ]]
}

@test "every command line shown has a real command and real flags" {
    shown_commands >shown
    (($(wc -l <shown) > 40))
    while read -r line; do
        mapfile -t words < <(xargs -n 1 printf '%s\n' <<<"$line" 2>/dev/null | sed -E '/^([|;&<>]|[12]>)/,$d')
        trainer "${words[@]/#--json/--quiet}" --help >/dev/null || fail "shown: trainer $line"
    done <shown
}

@test "every config shown has only real keys and kinds" {
    mapfile -t files < <(pages)
    echo '{data: {target: y}, model: [dense: 1]}' >base.yaml
    checked=0
    while read -r -d '' config; do
        grep -qE '^(data|model|training|expect|quantize):' <<<"$config" || continue
        echo "$config" >shown.yaml
        run --separate-stderr "$TRAINER" check base.yaml shown.yaml --set data.train=absent.csv
        # The whole config is read before any file is opened, so only a valid one gets as far as a missing file.
        [[ $status == 3 && $stderr == *"No such file"* ]] || fail "exit $status for: $config"
        checked=$((checked + 1))
    done < <(blocks yaml "${files[@]}")
    ((checked > 5))
}

@test "every link leads to a file, and to a heading in it" {
    while read -r page; do
        while IFS='#' read -r path anchor; do
            file=$(dirname "$page")/${path:-$(basename "$page")}
            [[ -e $file ]] || fail "$page links to $path"
            [[ -z $anchor ]] || sed -nE 's/^#+ (.*)/\L\1/; T; s/[^a-z0-9 _-]//g; s/ /-/g; p' "$file" |
                grep -qxF -e "$anchor" || fail "$page links to $path#$anchor"
        done < <(grep -oE '\]\([^):]+\)' "$page" | sed 's/^](//; s/)$//' | sort -u)
    done < <(pages)
}

@test "the README lists every page of the manual" {
    for page in "$ROOT"/docs/*.md; do
        grep -qF "(docs/$(basename "$page"))" "$ROOT/README.md" || fail "README.md lacks $(basename "$page")"
    done
}
