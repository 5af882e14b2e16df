"""Motorized furniture and mobile robots that tidy themselves."""
