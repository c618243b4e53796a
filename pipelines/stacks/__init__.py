"""Builds a slice on the branches of those that it requires, and keeps it there as they change and merge."""
