"""Tables in SQL databases, as the input and output of jobs."""
