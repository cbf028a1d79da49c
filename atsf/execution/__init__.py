"""Getting jobs fitted and scored: here, in workers or on Dask, and from a checkpoint."""
