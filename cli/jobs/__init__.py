"""`howdah run`, `howdah example` and what they print."""
