# Half-hourly demand has two seasons, the day and the week. The last week is held out.
dataset:
  example: electricity
  periods: [48, 336]

models:
  last_day: {type: seasonal_naive}
  last_week: {type: seasonal_naive, periods: [336]}
  mstl:
  tbats:
  regression: {trend: none, harmonics: [12, 60]}

validation:
  scheme: holdout
  horizon: 336
