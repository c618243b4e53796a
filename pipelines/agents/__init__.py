"""What models see in a run: their roles, prompts and tools."""
