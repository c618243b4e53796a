"""Turns what happens on a tracker or a code host into commands for runs."""
