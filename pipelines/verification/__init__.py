"""Decides from the files and the checks alone whether a change is verified."""
