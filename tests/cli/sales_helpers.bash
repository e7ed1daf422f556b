# A synthetic table of sales, and small forecasters of it.

# write_sales FILE DAYS [PLANNED]: three stores of very different sizes, by day from 2023-01-02, a Monday. Units
# follow the weekday, and double at the low price. In the last PLANNED days they are blank.
write_sales() {
    seq 0 $(($2 - 1)) | sed 's/.*/2023-01-02 + & days/' | date -u -f - +%F |
        awk -v known=$(($2 - ${3:-0})) 'function draw() { return (state = state * 16807 % 2147483647) / 2147483647 }
        BEGIN { state = 7; print "day,store,region,price,visitors,units"; split("10 11 12 13 16 20 6", week) }
        { for (store = 1; store <= 3; store++) {
            price = draw() < 0.2 ? 1.5 : 2
            units = int(10 ^ (store - 1) * week[(NR - 1) % 7 + 1] * (price < 2 ? 2 : 1) * (0.9 + 0.2 * draw()))
            printf "%s,s%d,%s,%s,", $1, store, store < 3 ? "north" : "south", price
            print NR <= known ? 3 * units "," units : ","
        } }' >"$1"
}

# write_forecaster [WINDOW_KEYS [MODEL [TRAINING_KEYS]]]: model.yaml, for a week ahead of sales.csv.
write_forecaster() {
    [[ -e sales.csv ]] || write_sales sales.csv 210
    cat >model.yaml <<YAML
data:
  train: sales.csv
  validation: 28
  target: units
  window: {length: 14, horizon: 7, series: store, order_by: day, every: 1d, known: [price], static: [region],
           ${1-normalize: seasonal, square_root: true, separate: true, pad: true}}
model: ${2:-[forecaster: {units: 16, blocks: 1, step_units: 16\}]}
training: {loss: {quantile: [0.1, 0.5, 0.9]}, metrics: [mae, mase, smape, wape, coverage, pinball],
           optimizer: {adam: 0.01}, schedule: cosine, batch_size: 32, max_steps: 200, ${3:-}}
YAML
}
