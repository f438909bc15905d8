"""Reads finished runs, for `roadworks compare` and `roadworks leaderboard`."""
