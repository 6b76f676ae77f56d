"""Run each as a module, for example `python -m benchmarks.network`."""
