"""Perception first, then planning without navigation, then navigation on a frozen encoder."""

from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes.common import add_scores, add_stage, add_start, add_weights
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import add_cache


def transfuser(run: RunConfig) -> Graph:
    graph, model = Graph(), run.model
    weights = add_weights(graph, run, model.perception())
    add_cache(graph, run)
    start = add_start(graph, run, weights)
    pretrain = add_stage(graph, run, "pretrain", run.pretrain, model.perception(), start)
    midtrain = add_stage(graph, run, "midtrain", run.midtrain, model.without_navigation(), pretrain)
    posttrain = add_stage(graph, run, "posttrain", run.posttrain, model, midtrain)
    add_scores(graph, run, [pretrain, midtrain, posttrain], scored=[midtrain, posttrain])
    return graph
