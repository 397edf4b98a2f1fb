"""One function for each call: it checks the request, then makes edits or reads the state."""
