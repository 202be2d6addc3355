name: format-1
seed: 0
plugins: []
dataset:
  path: null
  example: air_passengers
  time: [date]
  target: passengers
  id: []
  regressors: []
  past_regressors: []
  future: null
  layout: long
  frequency: month
  periods: [12.0]
  absent: missing
  derive: null
  start: null
  end: null
  where: {}
  date_format: null
  decimal: null
  sheet: null
  encoding: null
  timezone: null
  missing: []
resample: null
transforms: []
models:
  airline:
    type: arima
    transforms: [log]
    regressors: null
    periods: null
    timeout: null
    residuals: null
    volatility: null
    p: auto
    d: auto
    q: auto
    P: auto
    D: auto
    Q: auto
    order: [0, 1, 1]
    seasonal_order: [0, 1, 1]
    constant: auto
    harmonics: null
    search: stepwise
    criterion: aicc
    engine: native
  seasonal_naive:
    type: seasonal_naive
    transforms: []
    regressors: null
    periods: null
    timeout: null
    residuals: null
    volatility: null
validation:
  scheme: holdout
  window: null
  horizon: 12
  folds: 1
  initial: null
  cutoffs: null
  step: 12
  gap: 0
  refit: 1
  test_folds: 0
  mase_period: 12
  align: date
metrics: []
rank_by: mape
forecast:
  horizon: 12
  levels: [80.0, 95.0]
  quantiles: []
  bounds: [null, null]
  threshold: null
  intervals: calibrated
  model: null
holidays: null
events:
  last_year:
    start: 1960-01
    end: null
    treat: measure
hierarchy: null
explore:
  lags: null
  decompose: stl
  smooth: null
  anomaly_score: 3.3
  max_series: 200
details: sample
