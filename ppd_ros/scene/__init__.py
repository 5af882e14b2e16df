"""Rooms, footprints, layouts, and their files."""
