"""What the bot says in a thread, and its delivery to the platform."""
