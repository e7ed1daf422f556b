target: x
validation: 1
window: {length: 2, horizon: 1, order_by: day, every: 1d, season: 2, known: [city], normalize: seasonal,
         square_root: true, separate: true, pad: true}
