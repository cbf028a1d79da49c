"""The race, which gives the most fits to the candidates that could still win."""
