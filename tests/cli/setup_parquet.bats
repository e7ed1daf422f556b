#!/usr/bin/env bats
# The set-up command's download of DuckDB, against a stand-in for curl.
load helpers

@test "a download that fails or has another hash leaves nothing, and set-up goes on" {
    mkdir .make bin
    cp "$ROOT"/.make/{setup,get-duckdb} .make
    : >.make/packages
    # shellcheck disable=SC2016 # for the stand-in to expand
    for behaviour in 'exit 6' 'while [ "$1" != --output ]; do shift; done; echo junk >"$2"'; do
        printf '#!/bin/sh\n%s\n' "$behaviour" >bin/curl
        chmod +x bin/curl
        PATH=$PWD/bin:$PATH run -0 sh .make/setup
        stdout_has "this build will read no Parquet; to try again: sh .make/setup"
        [[ -z $(ls build 2>/dev/null) ]]
    done
}
