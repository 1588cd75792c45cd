"""Multi-view clustering in JAX."""
