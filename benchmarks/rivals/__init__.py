"""Other ways to tidy a room, each at its best settings."""
