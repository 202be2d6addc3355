"""What is done with a finished run: scoring it against later actuals."""
