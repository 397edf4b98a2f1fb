"""The one shuffle under every front: partition, combine, spill, fetch, sort and merge."""
