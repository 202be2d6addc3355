# One LightGBM model learns from all twenty series, beside models that fit each one alone.
dataset:
  example: tourism

models:
  seasonal_naive:
  ets:
  lightgbm:
    lags: [1, 2, 3, 4, 8]
    rolling: [4, 8]
    expanding: true
    calendar: [month]
  ensemble: {members: [ets, lightgbm], combine: mean}

validation:
  horizon: 8
