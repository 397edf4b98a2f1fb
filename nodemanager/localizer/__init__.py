"""Puts the files that a container asked for into its working folder."""
