"""One stage of training for a network from outside the package."""

from roadworks.policies.config import PluginNetworkConfig
from roadworks.training.config import StageConfig
from roadworks_pipelines.graph import Graph
from roadworks_pipelines.recipes.common import add_scores, add_stage, add_start, add_weights
from roadworks_pipelines.recipes.config import RunConfig
from roadworks_pipelines.recipes.data import add_cache


class PluginRun(RunConfig):
    model: PluginNetworkConfig
    train: StageConfig

    def graph(self) -> Graph:
        graph = Graph()
        weights = add_weights(graph, self, self.model)
        add_cache(graph, self)
        start = add_start(graph, self, weights)
        train = add_stage(graph, self, "train", self.train, self.model, start)
        add_scores(graph, self, [train], scored=[train])
        return graph
