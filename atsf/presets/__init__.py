"""Ready-made spaces and pipelines."""
