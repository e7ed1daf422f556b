#!/usr/bin/env bats
# A closing activation that does not suit a synthetic target.
load helpers

# ends_in ACTIVATION TARGET: model.yaml, over two flags, a share, and labels 1 and 2.
ends_in() {
    awk 'BEGIN { print "x,p,q,share,label"
        for (i = 0; i < 40; i++) print i % 9 "," i % 2 "," (i > 20) "," i % 5 / 4 "," 1 + i % 2 }' >t.csv
    printf '%s\n' "data: {train: t.csv, input: x, target: $2}" "model: [dense: {units: auto, activation: $1}]" >model.yaml
}

@test "flags under a sigmoid get a warning until a loss is named" {
    for target in p '[p, q]'; do
        ends_in sigmoid "$target"
        succeeds check
        stderr_has "is 0 or 1 under a sigmoid"
        succeeds check --strict --set training.loss=binary_crossentropy
        succeeds check --strict --set training.loss=mse
    done
    ends_in sigmoid share
    succeeds check --strict
}

@test "a target beyond a sigmoid or tanh gets a warning" {
    for activation in sigmoid tanh; do
        ends_in $activation label
        succeeds check
        stderr_has "reaches 2, but its layer ends in a $activation"
    done
    ends_in sigmoid label
    succeeds check --strict --set data.columns.label=category
}
