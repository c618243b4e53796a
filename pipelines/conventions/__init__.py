"""A team's conventions for commits and pull requests."""
