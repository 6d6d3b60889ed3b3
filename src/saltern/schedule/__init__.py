"""When scheduled jobs are due. Nothing here reads a clock, stores a record or starts a job."""
