# A paper's comparison table: summary.csv has each model's mean rank, win rate and skill over the data sets.
models:
  seasonal_naive:
  ets:
  theta:
  ridge: {type: sklearn, estimator: Ridge}
rank_by: mase
forecast: false
sweep:
  dataset.example: [air_passengers, seatbelts, us_macro, tourism, gasoline]  # or dataset.path, with your files
