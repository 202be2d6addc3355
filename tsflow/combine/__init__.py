"""From single models' forecasts to the published ones: ensembles, reconciling, calibrating, bounds."""
