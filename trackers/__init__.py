"""This package reads and writes tickets and pull requests."""
