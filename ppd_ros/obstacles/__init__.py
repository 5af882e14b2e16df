"""What is on the floor that the scene does not know: scans and grids to one obstacle layer."""
