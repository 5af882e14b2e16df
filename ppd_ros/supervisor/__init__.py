"""What the node decides around the controller: when to run, pause and stop, and what to report."""
