# What the tests need of Bats 1.5, for the Bats 1.2 of Ubuntu 22.04: folders for temporary files, and run's flags.
# shellcheck disable=SC2034 # the tests read what `run` sets

BATS_FILE_TMPDIR=$BATS_RUN_TMPDIR/file-${BATS_TEST_FILENAME##*/}
mkdir -p "$BATS_FILE_TMPDIR"
BATS_TEST_TMPDIR=$(mktemp -d "$BATS_RUN_TMPDIR/test-XXXXXX")
export BATS_FILE_TMPDIR BATS_TEST_TMPDIR

# run [! | -CODE] [--separate-stderr] [--] COMMAND...
run() {
    local run_expects='' run_errors='' run_options=$-
    while [[ $1 == '!' || $1 == -* ]]; do
        case $1 in
        '!' | -[0-9]*) run_expects=${1#-} ;;
        --separate-stderr) run_errors=$(mktemp "$BATS_RUN_TMPDIR/stderr-XXXXXX") ;;
        --) shift && break ;;
        *) echo "run $1 is not available under Bats 1.2" >&2 && return 1 ;;
        esac
        shift
    done
    set +eET
    if [[ $run_errors ]]; then
        output=$("$@" 2>"$run_errors") && status=0 || status=$?
        read -d '' -r stderr <"$run_errors" || true
        IFS=$'\n' read -d '' -r -a stderr_lines <"$run_errors" || true
    else
        output=$("$@" 2>&1) && status=0 || status=$?
    fi
    IFS=$'\n' read -d '' -r -a lines <<<"$output" || true
    set "-$run_options"
    case $run_expects in
    '' | "$status") ;;
    '!') ((status != 0)) || fail "$*: exit 0, where it should fail" ;;
    *) fail "$*: exit $status, not $run_expects" ;;
    esac
}
