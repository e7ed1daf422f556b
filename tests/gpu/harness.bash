# What `run` and `bench` share: finding the program and a card, a folder for results, and time limits that hold.
# RESULTS names the folder, whose files only grow. DEADLINE is the seconds after which nothing runs any more.
# shellcheck disable=SC2034 # both scripts read what this sets
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
TRAINER=$(realpath --no-symlinks "${1:-$root/trainer}")
built=$(dirname "$TRAINER")
modules=$built
[[ ! -d $root/../../lib/trainer ]] || modules=$root/../../lib/trainer
export TRAINER TRAINER_MODULES=${TRAINER_MODULES:-$modules} PATH=$root/tests/tools/bin:$PATH
RESULTS=${RESULTS:-gpu-results}
: "${DEADLINE:=460}" # leaves time to report within eight minutes

# The statuses of `limited` that are not its command's.
TIMED_OUT=124 OUT_OF_TIME=125

# needs_counts VARIABLE...
needs_counts() {
    local name
    for name; do
        [[ ${!name} =~ ^[1-9][0-9]*$ ]] || { echo "$name must be a whole number above 0, not '${!name}'" >&2 && exit 2; }
    done
}

# kill_session ID: mpirun and timeout start process groups of their own, but stay in the session.
kill_session() {
    local stat line fields
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        read -r -a fields <<<"${line##*) }"
        [[ ${fields[3]} != "$1" ]] || kill -KILL "${line%% *}"
    done 2>/dev/null
    rm -f "$scratch/sessions/$1"
}

# limited SECONDS COMMAND...: runs it, and leaves none of its processes. The KILL ends `timeout` itself, so this
# returns in time even if the command is stuck in the driver, where no signal reaches it.
limited() {
    local seconds=$1 start=$SECONDS late=$TIMED_OUT status=0 leader
    ((start + seconds <= DEADLINE)) || seconds=$((DEADLINE - start)) late=$OUT_OF_TIME
    ((seconds > 0)) || return $OUT_OF_TIME
    setsid timeout --signal=KILL "$seconds" "${@:2}" </dev/null &
    leader=$!
    : >"$scratch/sessions/$leader"
    wait $leader 2>/dev/null || status=$?
    kill_session $leader
    ((status != 128 + 9 || SECONDS - start < seconds)) || return $late
    return $status
}

clean_up() {
    local marker workers
    mapfile -t workers < <(jobs -p)
    kill "${workers[@]}" 2>/dev/null
    for marker in "$scratch"/sessions/[0-9]*; do
        [[ ! -e $marker ]] || kill_session "${marker##*/}"
    done
    rm -rf "$scratch"
}

# keep_output LOG TITLE FILE: adds the end of the file to the log, in one write, as others may be adding theirs.
keep_output() {
    { printf '\n== %s\n' "$2" && tail --bytes=65536 "$3"; } >"$3.kept"
    cat "$3.kept" >>"$RESULTS/$1"
}

# find_card WHAT: sets `card` to its entry in `trainer devices`. With no card, it skips WHAT and ends the script.
find_card() {
    local devices=$scratch/devices.json reason
    limited 60 "$TRAINER" devices --json >"$devices" ||
        { echo "trainer devices failed or hung (status $?), so the $1 cannot run" >&2 && exit 6; }
    card=$(jq --compact-output '.devices[] | select(.name == "cuda:0")' "$devices")
    if [[ -z $card ]]; then
        reason=$(jq --raw-output '.unusable | join("; ")' "$devices")
        if [[ $(jq '.unusable | has("cuda:0")' "$devices") == true ]]; then
            echo "There is a card, but it cannot be used: $reason" >&2
            exit 6
        fi
        echo "Skipped the $1: $reason"
        exit 0
    fi
    mkdir -p "$RESULTS" || exit 6
    heading="$(date '+%F %T'), $(jq --raw-output '"\(.description), compute capability \(.compute_capability)"' <<<"$card")"
    { "$TRAINER" --version && uname -srm && cat "$devices" && limited 10 nvidia-smi; } >"$scratch/host" 2>&1
    keep_output host.txt "$heading" "$scratch/host"
}

needs_counts DEADLINE
scratch=$(mktemp -d) || exit 6
mkdir "$scratch/sessions"
trap clean_up EXIT
export TMPDIR=$scratch # so that what is killed leaves no files either
