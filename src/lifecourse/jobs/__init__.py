"""Jobs made of many fits or tests, on local cores or a Dask cluster."""
