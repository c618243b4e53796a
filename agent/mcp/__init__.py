"""The team's other tools, reached through the Model Context Protocol."""
