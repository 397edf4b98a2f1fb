"""Decides which container goes where. It knows nothing of protocols, attempts or journals."""
