import os


class AbstractAgent:
    def __init__(self, **arguments):
        assert list(arguments) == {"1": [], "2": ["trajectory_sampling"]}[os.environ["VERSION"]]
