"""Where the policy's plan fails in the simulator, another of its plans that does not."""

from roadworks.benchmarks.moments import Moment, situations_at
from roadworks.driver.inference import SecondThoughts
from roadworks.driver.neural import NeuralDriver, as_inputs
from roadworks.driver.veto import slowed
from roadworks.mining.branches import branches
from roadworks.mining.config import PairsConfig
from roadworks.mining.failure import Failure, Lesson
from roadworks.scene.driving import Plan

_MARGIN_S = 1.0  # or a plan that fails just after the horizon would win


def pairs(
    failure: Failure, driver: NeuralDriver, thoughts: SecondThoughts, config: PairsConfig
) -> list[Lesson]:
    """Of the certified branches, the one that stays nearest to the recording wins."""
    rollout, steps = failure.rollout, failure.steps_before(config)
    moments = [Moment(failure.drive, failure.footage, step) for step in steps]
    seen = [driver.observe(now) for now in situations_at(moments, driver)]
    waypoints, inputs = thoughts.plan(as_inputs(seen))
    own, lessons = [Plan(driver.times_s, poses) for poses in waypoints], []
    failing = [
        row
        for row, step in enumerate(steps)
        if next(branches(rollout, step, [own[row]], config.horizon_s)).failed
    ]
    for row, drawn in thoughts.alternatives(inputs, failing, config.draws).items():
        step, others = steps[row], [Plan(driver.times_s, poses) for poses in drawn]
        others += [slowed(own[row], rollout.speeds[step], rate) for rate in config.braking]
        tried = branches(rollout, step, others, config.horizon_s + _MARGIN_S)
        if best := next((one for one in tried if one.certified), None):
            lessons.append(Lesson(step, best.plan, own[row]))
    return lessons
