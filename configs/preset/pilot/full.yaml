# @package _global_
# One GPU holds the planner of one seed.
base: &alone {side_by_side: false}
preference: *alone
recovery: *alone
