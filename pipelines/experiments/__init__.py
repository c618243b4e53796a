"""An experiment answers a question by running code in the sandbox. It has no ticket, and pushes nothing."""
