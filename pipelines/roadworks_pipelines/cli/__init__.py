"""The `roadworks` command."""
