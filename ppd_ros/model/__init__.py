"""M, the velocity model, and the file that holds it."""
