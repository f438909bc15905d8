"""The steps of the video benchmark."""
