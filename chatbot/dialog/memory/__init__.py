"""Keeps what a team has said and decided, and finds it again for those who may read it."""
