"""What one search is about: its data and splits, its scoring and objectives, and how to build its estimators."""
