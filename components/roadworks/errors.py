"""Errors whose message is all that a user needs, so they are shown without a traceback."""


class RoadworksError(Exception):
    """Something failed that may work on another try."""

    exit_status = 1


class UsageError(RoadworksError):
    """A bad command, config or data set: trying again cannot help."""

    exit_status = 2


class Interrupted(RoadworksError):
    """The process was asked to stop."""

    exit_status = 143
