"""Follows MapReduce jobs, running and past. Submitting them is `howdah.mapreduce.run`."""
