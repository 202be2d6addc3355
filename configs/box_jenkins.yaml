# Box-Jenkins by hand. `tsflow explore` on this file shows the correlations that suggest the orders;
# the run compares those orders by AIC and on the last three years.
dataset:
  example: air_passengers

transforms: [log]

models:
  seasonal_naive:
  ar: {type: arima, order: [2, 1, 0]}
  ma: {type: arima, order: [0, 1, 2]}
  airline: {type: arima, order: [0, 1, 1], seasonal_order: [0, 1, 1]}
  nearby: {type: arima, d: 1, seasonal_order: [0, 1, 1], grid: {p: [1, 2], q: [0, 1]}}
  automatic: {type: arima}

validation:
  horizon: 12
  folds: 3
