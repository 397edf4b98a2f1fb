"""Gets a job from the user's Python to wherever it runs, and its output into place."""
