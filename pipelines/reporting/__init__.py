"""Tells people what a run is doing and how it ended."""
