"""Each kind of file, as named columns of cells."""
