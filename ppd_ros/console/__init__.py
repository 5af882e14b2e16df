"""The page for the person at the door, and the process that serves it."""
