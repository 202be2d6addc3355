# Drivers killed or seriously injured in Great Britain, explained by the petrol price and the seat belt law.
dataset:
  example: seatbelts
  regressors: [law, petrol_price]

transforms: [log]

models:
  seasonal_naive:
  sarimax: {type: arima, order: [1, 0, 1], seasonal_order: [0, 1, 1]}
  sarima: {type: arima, order: [1, 0, 1], seasonal_order: [0, 1, 1], regressors: []}
  regression:
    residuals: {type: arima, order: [1, 0, 0], constant: false, regressors: []}

# The law came into force in February 1983, so these folds have seen it.
validation:
  horizon: 6
  folds: 3

# To look ahead, give the regressors' coming values in `dataset.future` and remove this.
forecast:
  horizon: 0
