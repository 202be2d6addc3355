# Visitor nights by zone, state and in total, reconciled so that the forecasts add up.
dataset:
  example: tourism

hierarchy:
  levels: [[state]]
  method: mint

models: [seasonal_naive, ets]

validation:
  horizon: 8
