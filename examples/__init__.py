"""The jobs that ship with Howdah."""
