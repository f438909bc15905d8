"""When each benchmark wants the poses of a plan, in seconds after now."""

import numpy as np

ODYSSEY_STEP_S = 0.1
ODYSSEY_AHEAD_S = np.arange(1, 41) * ODYSSEY_STEP_S

HUGSIM_AHEAD_S = np.arange(1, 9) * 0.5

NAVSIM_STEP_S = 0.5
NAVSIM_AHEAD_S = np.arange(1, 9) * NAVSIM_STEP_S
NAVSIM_HISTORY_S = np.arange(-3, 1) * NAVSIM_STEP_S
