# US output with consumption and investment, which are known only up to each cutoff.
dataset:
  example: us_macro
  past_regressors: [realcons, realinv]
  periods: []  # the figures are seasonally adjusted

models:
  drift:
  arima:
  var_in_levels: {type: var, lags: 4}
  var_in_changes: {type: var, transforms: [difference]}

validation:
  horizon: 4
  folds: 12
