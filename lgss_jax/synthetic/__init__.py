"""Generated films, for the demo, the tests and the benchmarks."""
