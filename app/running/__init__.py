"""`run`, `dask_get` and `simulate`."""
