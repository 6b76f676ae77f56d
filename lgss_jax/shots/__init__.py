"""Shot boundary detection. Only its training imports JAX."""
