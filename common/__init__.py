"""What daemons and clients share."""
