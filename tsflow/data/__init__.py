"""From a user's file to a Panel: table, times, frequency, resampling."""
