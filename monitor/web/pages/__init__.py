"""The pages, for people in a browser. Their templates are in `templates/` at the root."""
