"""Generated rooms, pretraining, and training for one room."""
