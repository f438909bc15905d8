"""Scores a stage's seeds on the validation logs, so that serving and promotion take the best."""

from statistics import fmean

from roadworks.driver.neural import NeuralDriver
from roadworks.logs.versions import Snapshot
from roadworks.steps.config import TuneStep
from roadworks.steps.contest import choose_seed, tuning_loss
from roadworks.steps.contestants import cameras_of, trained_contestants
from roadworks.steps.context import Context
from roadworks.steps.simulating import simulator_of
from roadworks.store.results import Panel


def run(context: Context) -> None:
    config, store = context.config(TuneStep), context.store
    snapshot = context.read("snapshot", Snapshot)
    logs = [] if snapshot.evaluates_on_validation else snapshot.having("val")
    seeds = list(trained_contestants(context, [config.stage], config.driver))
    with simulator_of(context, config, logs, cameras_of(seeds)) as simulator:
        panel = Panel(scenes=len(simulator.scenes))
        for one in seeds if panel.scenes else ():
            assert one.checkpoint is not None
            assert one.seed is not None
            driver = NeuralDriver.load(store.open(one.checkpoint), config.device, one.driver)
            panel.scores[one.seed] = 100 * fmean(its.score for _, its in simulator.drive(driver))
            print(f"Seed {one.seed} scores {panel.scores[one.seed]:.1f}.")
    context.write(panel)
    losses = dict(tuning_loss(store, link) for link in context.inputs[config.stage].parts.values())
    print(choose_seed(losses, snapshot, panel)[1])
