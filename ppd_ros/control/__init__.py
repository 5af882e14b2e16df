"""The shield, recovery, and the controller that joins them to M."""
