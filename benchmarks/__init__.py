"""Experiments and rivals. They run from a checkout, and are not installed."""
