"""MapReduce: the job API and the engine behind it."""
