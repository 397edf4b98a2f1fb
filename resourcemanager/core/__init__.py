"""The ResourceManager's decisions: plain code that is given the time, and does no I/O."""
