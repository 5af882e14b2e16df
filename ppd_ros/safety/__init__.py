"""The shield, and every limit on a command."""
