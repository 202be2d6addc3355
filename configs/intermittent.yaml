# Daily sales of pizzas that sell on few days. MAPE is undefined at zero, so the ranking is by RMSSE.
dataset:
  example: intermittent

models:
  naive:
  mean:
  croston:
    grid: {variant: [classic, sba, tsb]}

validation:
  horizon: 28

metrics: [bias, brier]

forecast:
  bounds: [0, null]
  threshold: 0  # p_above is then the chance of a sale
