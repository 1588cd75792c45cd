"""Readers, named data sets and model files."""
