"""Proposals for tickets, from their card to their filing."""
