"""The other methods that smooth a level: Theta, CES, Holt-Winters, Croston, MSTL."""
