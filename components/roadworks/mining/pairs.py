"""Where the policy's plan fails in the simulator, another of its plans that does not."""

from roadworks.benchmarks.moments import Moment, situations_at
from roadworks.driver.inference import SecondThoughts
from roadworks.driver.neural import NeuralDriver, as_inputs
from roadworks.driver.veto import slowed
from roadworks.mining.branches import branch
from roadworks.mining.config import PairsConfig
from roadworks.mining.failure import Failure, Lesson
from roadworks.scene.driving import Plan


def pairs(
    failure: Failure, driver: NeuralDriver, thoughts: SecondThoughts, config: PairsConfig
) -> list[Lesson]:
    """Of the certified branches, the one that stays nearest to the recording wins."""
    rollout, steps, lessons = failure.rollout, failure.steps_before(config), []
    moments = [Moment(failure.drive, failure.footage, step) for step in steps]
    seen = [driver.observe(now) for now in situations_at(moments, driver)]
    waypoints, inputs = thoughts.plan(as_inputs(seen))
    for row, step in enumerate(steps):
        own = Plan(driver.times_s, waypoints[row])
        if not branch(rollout, step, [own], config.horizon_s)[0].failed:
            continue
        drawn = thoughts.alternatives(inputs, [row], config.draws)[row]
        others = [Plan(driver.times_s, poses) for poses in drawn]
        others += [slowed(own, rollout.speeds[step], rate) for rate in config.braking]
        safe = [one for one in branch(rollout, step, others, config.horizon_s) if one.certified]
        if safe:
            lessons.append(Lesson(step, min(safe, key=lambda one: one.strays_m).plan, own))
    return lessons
