"""This package holds what `doctor` finds, and the real writes that it makes with `--write`."""
