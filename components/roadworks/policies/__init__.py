"""One folder per network, and the layers they share."""
