"""The `faces` command."""
