"""No training: every benchmark on checkpoints that exist already."""

from roadworks.steps.config import AdoptStep
from roadworks_pipelines.graph import Graph, Step
from roadworks_pipelines.recipes.common import add_scores
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import add_snapshot


def evaluation(run: RunConfig, model: AdoptStep) -> Graph:
    graph = Graph()
    stage = graph.add(
        Step(model.stage, "adopt", model, run.resources.other, modules=model.networks)
    )
    if run.scores_on_logs:
        add_snapshot(graph, run)
    add_scores(graph, run, [stage], scored=[stage])
    return graph
