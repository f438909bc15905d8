"""Takes a `Request` as JSON, writes its page, and prints its answer as JSON."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from pathlib import Path

from roadworks.errors import RoadworksError, UsageError
from roadworks.lineage.entrant import Entrant
from roadworks.reporting.pages import render
from roadworks.reporting.summaries import FEW_LOGS, Comparison, Leaderboard, Request
from roadworks.review.comparison import compare
from roadworks.review.leaderboard import as_csv, leaderboard
from roadworks.store.artifacts import Store
from roadworks.store.config import home
from roadworks.store.runs import Run


def main() -> int:
    request = Request.model_validate_json(sys.argv[1])
    try:
        with redirect_stdout(sys.stderr):  # a plug-in may print
            answer = (_compare if request.command == "compare" else _rank)(request)
    except RoadworksError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    print(answer.model_dump_json())
    return 0


def _compare(request: Request) -> Comparison:
    baseline, candidate = (_scored(Store(request.store), name) for name in request.names)
    name = f"compare-{baseline.name}-{candidate.name}.html".replace(":", "-")
    answer = compare(baseline, candidate, request.videos, request.page or home() / "reports" / name)
    _write(
        answer.page,
        render(
            "comparison.html", {"title": "Comparison", "comparison": answer, "few_logs": FEW_LOGS}
        ),
    )
    return answer


def _rank(request: Request) -> Leaderboard:
    store = Store(request.store)
    named = [entrant for name in request.names for entrant in _covered_by(store, name)]
    entrants = named if request.names else _last_stages(Run.newest(store, request.count))
    answer = leaderboard(entrants, request.page or home() / "reports/leaderboard.html")
    _write(answer.page, render("leaderboard.html", {"title": "Leaderboard", **vars(answer)}))
    _write(answer.csv, as_csv(answer))
    return answer


def _scored(store: Store, name: str) -> Entrant:
    entrant = Entrant.named(store, name)
    if entrant.checkpoints and not entrant.results:
        raise UsageError(f"{entrant.name} has no score on any benchmark.")
    return entrant


def _covered_by(store: Store, name: str) -> Iterable[Entrant]:
    """A sweep's id alone stands for all its variants."""
    if ":" not in name and (run := Run.open(store, name)).record.variants:
        return _last_stages(run.members())
    return [_scored(store, name)]


def _last_stages(runs: Iterable[Run]) -> Iterator[Entrant]:
    """Those that have a score. One damaged run must not hide the rest."""
    for run in runs:
        entrant = Entrant(run, run.stage())
        try:
            if entrant.results:
                entrant.load()
                yield entrant
        except UsageError as error:
            print(f"Left out {entrant.name}: {error}")


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


if __name__ == "__main__":
    sys.exit(main())
