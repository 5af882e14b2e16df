"""From messages to poses that can be trusted, for live topics and bags alike."""
