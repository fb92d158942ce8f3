"""Line coverage: how many threads reach each statement of the user's files."""
