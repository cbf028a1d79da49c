"""Spaces, metrics, paired comparisons, the archive and goals. Nothing here knows of a search."""
