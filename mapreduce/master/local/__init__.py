"""The same master and the same workers, as plain processes on one machine."""
