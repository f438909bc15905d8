"""What a sweep ends in. The command line, MLflow and the sweep's page all read it."""

from pydantic import BaseModel

from roadworks.store.results import Difference, JsonFile, Score


class SweepRow(BaseModel):
    """One variant's last stage on one benchmark."""

    variant: str
    overrides: tuple[str, ...]
    benchmark: str
    score: Score | None
    leaks: int = 0
    """How many scenes overlap with its training data."""
    against: str | None
    """None for the baseline."""
    difference: Difference | None = None
    """This variant minus the one that it is set against."""
    problem: str | None = None
    """Why it has no score, or no difference."""


class SweepTable(JsonFile):
    file_name = "sweep.json"
    rows: list[SweepRow]

    def by_benchmark(self) -> dict[str, list[SweepRow]]:
        names = dict.fromkeys(row.benchmark for row in self.rows)
        return {name: [row for row in self.rows if row.benchmark == name] for name in names}

    def caveats(self) -> list[str]:
        differences = (row.difference for row in self.rows if row.difference)
        return list(dict.fromkeys(one.caveat for one in differences if one.caveat)) + [
            f"{row.variant} met {row.leaks} of the scenes of {row.benchmark} in training."
            for row in self.rows
            if row.leaks
        ]
