"""`video`: generated clips against what the camera really saw next."""
