"""One module for each SDK, API or tracing convention. Each defines a `DIALECT`."""
