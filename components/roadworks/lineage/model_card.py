"""A promoted model's data, recipe, results and limits, in Markdown."""

from roadworks.lineage.entrant import Entrant
from roadworks.reporting.pages import render
from roadworks.reporting.statistics import estimate
from roadworks.store.results import DataCounts, Verdict
from roadworks.store.runs import Run
from roadworks.tracking.champions import Champion


def model_card(run: Run, champion: Champion, verdict: Verdict) -> str:
    entrant = Entrant(run, champion.name.partition("/")[0])
    seed = run.store.get(champion.checkpoint.path).identity.config["seeds"][0]
    index = run.output("index-cache")
    values = {
        "champion": champion,
        "verdict": verdict,
        "entrant": entrant,
        "counts": DataCounts.of(run.store, index) if index else None,
        "own": {
            name: estimate(result.rows[result.rows["seed"] == seed], result.score.metric)
            for name, result in entrant.results.items()
        },
    }
    return render("model_card.md", values)
