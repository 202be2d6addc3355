"""Compiled numerics: arrays in, arrays out. Importing a kernel module compiles or loads it."""
