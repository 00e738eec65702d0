"""Models of a Dask DataFrame: an ordinary model of a sample, whose fit passes over all rows refine."""
