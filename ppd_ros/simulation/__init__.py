"""Simulated rooms and runs."""
