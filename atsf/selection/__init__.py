"""From the finalists' out-of-fold predictions to the front, a pick, its estimate and a blend."""
