"""The durable job queue, on DBOS."""
