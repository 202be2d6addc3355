name: format-2
seed: 0
plugins: []
dataset:
  path: null
  example: seatbelts
  time: [date]
  target: drivers
  id: []
  regressors: [law]
  past_regressors: []
  static: []
  mask: null
  future: null
  layout: long
  frequency: month
  periods: [12.0]
  absent: missing
  derive: null
  start: null
  end: 1984-06
  where: {}
  date_format: null
  decimal: .
  sheet: null
  encoding: null
  timezone: null
  missing: null
resample: null
transforms: []
models:
  seasonal_naive:
    type: seasonal_naive
    transforms: []
    regressors: null
    periods: null
    clean: null
    timeout: null
    residuals: null
    volatility: null
  arima:
    type: arima
    transforms: []
    regressors: null
    periods: null
    clean: null
    timeout: null
    residuals: null
    volatility: null
    p: auto
    d: auto
    q: auto
    P: auto
    D: auto
    Q: auto
    order: null
    seasonal_order: null
    constant: auto
    harmonics: null
    search: stepwise
    criterion: aicc
    engine: native
validation:
  scheme: expanding
  window: null
  horizon: 6
  folds: 2
  initial: null
  cutoffs: null
  step: 6
  gap: 0
  refit: 1
  test_folds: 0
  mase_period: 12
  align: date
metrics: []
rank_by: mape
forecast:
  horizon: 6
  until: null
  levels: [80.0, 95.0]
  quantiles: []
  bounds: auto
  totals: [quarter, all]
  explain: null
  threshold: null
  intervals: calibrated
  model: arima
holidays: null
events: {}
scenarios:
  repealed:
    future: null
    set:
      law: 0.0
    scale: {}
hierarchy: null
explore:
  lags: null
  decompose: stl
  smooth: null
  anomaly_score: 3.3
  max_series: 200
details: sample
