"""Speed and accuracy, beside other forecasting libraries."""
