"""The `ppd` command."""
