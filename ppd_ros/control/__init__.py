"""One step of a run: M, the timetable that it may go by, and the shield."""
