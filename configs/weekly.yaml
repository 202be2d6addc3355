# A year is 52.18 weeks. These models take the fraction as it is; seasonal naive rounds it.
dataset:
  example: gasoline
  periods: [52.18]

models:
  seasonal_naive:
  arima:
  tbats:
  fft: {trend: quadratic}
  regression:
    trend: none
    harmonics: 8
    residuals: {type: ets, season: none}

validation:
  horizon: 52
  folds: 2
