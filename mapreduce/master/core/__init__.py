"""What the ApplicationMaster decides. Nothing here does I/O or reads a clock."""
