"""Shot boundary detection, without JAX."""
