"""The direct learner: one model for every series and lead, on features made at the origin."""
