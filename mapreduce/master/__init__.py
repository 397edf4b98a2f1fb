"""The ApplicationMaster: one for each job, which sees its tasks through and commits its output."""
