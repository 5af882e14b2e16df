"""Reading and recording rosbags."""
