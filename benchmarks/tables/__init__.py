"""The poster's claims, one table each."""
