"""This package is the durable job queue, which runs on DBOS."""
