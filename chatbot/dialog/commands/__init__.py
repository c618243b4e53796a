"""Commands and buttons, which code carries out with no model call."""
