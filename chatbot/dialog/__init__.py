"""The design dialog takes a thread's messages to answers, proposals, tickets and runs."""
