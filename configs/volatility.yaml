# One-day value at risk of the S&P 500, walked forward over two years and estimated again every quarter.
dataset:
  example: sp500
  derive: log_return
  start: 2010-01-01

models:
  constant_variance: {type: mean}
  garch:
  gjr_t: {type: garch, kind: gjr, distribution: t}
  ar_garch:
    type: arima
    order: [1, 0, 0]
    volatility: {distribution: skewt}

validation:
  horizon: 1
  folds: 500
  refit: 63

rank_by: qlike

forecast:
  horizon: 10
  quantiles: [0.01, 0.05]
  intervals: model
