# What did the seat belt law change? Each model forecasts the event from the data before it.
dataset:
  example: seatbelts

events:
  seat_belt_law: {start: 1983-02-01, end: 1984-12-01}

models: [seasonal_naive, ets, arima]
