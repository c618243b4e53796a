"""The design partner: a model's turn in a thread, its context and its tools."""
