# Does the winner depend on the horizon, or on a log scale? One run for each combination, then a comparison.
extends: air_passengers.yaml

models: [seasonal_naive, ets, arima, theta]

sweep:
  validation.horizon: [6, 12]
  transforms: [[], [log]]
