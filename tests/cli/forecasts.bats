#!/usr/bin/env bats
# What stands beside a forecast, and where predict --last starts from.
load helpers

# Two series by shop and item, of four months each, newest first; `sold` is 10 or 20, plus the month's number.
train_forecaster() {
    echo shop,item,year,month,price,sold >sales.csv
    local months=(Jan Feb Mar Apr)
    for month in 4 3 2 1; do
        echo "A,tea,2024,${months[month - 1]},0.$month,1$month"
        echo "A,rice,2024,${months[month - 1]},0.$month,2$month"
    done >>sales.csv
    cat >model.yaml <<'YAML'
data:
  train: sales.csv
  target: sold
  window: {length: 2, horizon: 2, series: [shop, item], order_by: [year, month]}
model: [flatten, dense: auto]
training: {epochs: 1}
YAML
    succeeds fit --quiet "$@"
}

@test "a kept target is that of the row which is forecast, and other kept columns are the origin's" {
    train_forecaster
    succeeds eval model.yaml --data sales.csv
    succeeds predict model.yaml sales.csv --keep price,sold
    output=$(cut -d, -f1-6 <<<"$output" | head -8)
    stdout_is shop,item,origin,step,price,sold_actual "A,tea,2024 Feb,1,0.2,13" "A,tea,2024 Feb,2,0.2,14" \
        "A,tea,2024 Mar,1,0.3,14" "A,tea,2024 Mar,2,0.3," "A,tea,2024 Apr,1,0.4," "A,tea,2024 Apr,2,0.4," \
        "A,rice,2024 Feb,1,0.2,23"
    succeeds predict model.yaml sales.csv --keep sold -o out.h5
    output=$(h5dump -d sold_actual out.h5)
    stdout_has '(0,0): "13", "14",'
    stdout_has '(1,0): "14", "",'
}

@test "with no horizon, a kept target is that of the window's last row" {
    train_forecaster --set data.window.horizon=0
    succeeds predict model.yaml sales.csv --keep sold
    [[ ${lines[1]} == "A,tea,2024 Feb,0,12,"* ]] || fail "not February's"
}

@test "blank future rows leave the forecast of predict --last as it was" {
    train_forecaster
    trainer predict model.yaml sales.csv --last >right.csv
    { cat sales.csv && printf 'A,tea,2024,%s\n' May,0.5, Jun,,NA && echo A,rice,2024,May,0.5,; } >planned.csv
    succeeds predict model.yaml planned.csv --last --strict
    stdout_is "$(<right.csv)"
    stderr_has "3 later rows have none"
    printf 'B,tea,2024,%s,0.5,\n' May Jun >>planned.csv
    succeeds predict model.yaml planned.csv --last
    stderr_has "1 series had no value of 'sold'"
}
