"""Runs among the peers: FILE. Reconciles the arrays in it by hierarchicalforecast."""

import json
import sys

import numpy as np
from hierarchicalforecast.methods import BottomUp, MinTrace

if __name__ == "__main__":
    arrays = np.load(sys.argv[1])
    given = {"S": arrays["summing"], "y_hat": arrays["base"]}
    errors = {"y_insample": arrays["actual"], "y_hat_insample": arrays["fitted"]}
    results = {"bottom_up": BottomUp().fit_predict(**given)}
    for ours, theirs in {"ols": "ols", "wls": "wls_var", "mint": "mint_shrink"}.items():
        results[ours] = MinTrace(theirs).fit_predict(**given, **errors)
    print(json.dumps({method: result["mean"].tolist() for method, result in results.items()}))
