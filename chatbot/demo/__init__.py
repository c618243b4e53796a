"""This package holds the sample repository and the recorded replies of the demo."""
