# The default models on monthly airline passengers: three backtest folds, then next year's forecast.
dataset:
  example: air_passengers
