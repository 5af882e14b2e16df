"""Measures of the product alone, with no rival: rooms, faults, maps, files and the live node."""
