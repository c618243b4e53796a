"""The phase spec, and the fields that a ticket's text carries."""
