#!/usr/bin/env bash
# Counts the launches of a training step of each workload, at its batch size for a GPU, on the stand-in for a card.
# Usage: launches.sh TRAINER MODULES DATA [WORKLOAD...]
set -euo pipefail

declare -A batches=([mlp]=512 [cnn]=128 [lstm]=512 [alexnet]=128 [seq2seq]=32 [sign]=1)
trainer=$1
export TRAINER_MODULES=$2 DATA=$3 SHIM_IDLES=1 SHIM_MEMORY=$((32 << 30))
shift 3
(($# > 0)) || set -- mlp cnn lstm alexnet seq2seq sign
SHIM_REPORT=$(mktemp)
export SHIM_REPORT
trap 'rm -f "$SHIM_REPORT"' EXIT

echo '| Workload | Batch | Precision | Launches | Critical path |'
echo '|---|---|---|---|---|'
for workload; do
    for precision in tf32 bf16; do
        "$trainer" bench "$(dirname "$0")/workloads/$workload.yaml" --device cuda --steps 4 --no-layers --quiet \
            --set precision=$precision --set "training.batch_size=${batches[$workload]}" >/dev/null
        jq -r --arg job "$workload | ${batches[$workload]} | $precision" \
            '"| \($job) | \(.most_launches) | \(.critical_path) |"' "$SHIM_REPORT"
    done
done
