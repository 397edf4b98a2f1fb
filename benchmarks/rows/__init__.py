"""Each function here is a row: it measures, checks the output, and yields its results."""
