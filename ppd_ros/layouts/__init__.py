"""What tidy is: learning it, choosing a layout, and judging a room."""
