"""What a search shows: ``cv_results_``, the summary, plots and the progress bar."""
