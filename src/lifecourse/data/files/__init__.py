"""Each kind of file, as a frame of cells indexed by row."""
