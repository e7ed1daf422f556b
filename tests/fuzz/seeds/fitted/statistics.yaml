format: 2
inputs:
  - name: input
    columns:
      - name: x
        encoder: {type: number, scale: robust, fill: median, flag_gaps: true}
        learned: {mean: 1, shift: 1, spread: 2, median: 1, has_gap_flag: true}
      - name: city
        encoder: {type: category, encode: target, pairs: true}
        learned: {classes: [Oslo, Rome], targets: [y], totals: ['0 3 1 1 2.5 2']}
      - name: count
        encoder: {type: category, encode: target, pairs: true}
        learned: {classes: ['1', '2'], targets: [y], partners: [city], totals: ['0 2 1 1 3.5 2', '1 3 1 10000000 2 1']}
targets:
  - {name: y, columns: [{name: y, encoder: category, learned: {classes: ['0', '1']}}]}
