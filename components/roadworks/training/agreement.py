"""Whether two ways of computing a step find the same losses and gradients."""

from collections.abc import Mapping

import torch
from torch import Tensor

from roadworks.policies.batch import Batch
from roadworks.training.trainee import Losses, Trainee, reseed

_ROUNDING = 0.05  # of a gradient's length, in bfloat16
_LENGTHS_UNDER_DROPOUT = 0.8
_DRAWS = 5  # any two may by chance lie close together


class Expected:
    """What `trainee`'s last backward pass found."""

    def __init__(self, trainee: Trainee, losses: Losses) -> None:
        self._trainee, self._values = trainee, _outcome(trainee, losses)
        self._limits = dict.fromkeys(self._values, _ROUNDING)

    @classmethod
    def under_any_dropout(cls, trainee: Trainee, batch: Batch) -> "Expected":
        """Eager results. Compiled code draws other masks, so a few draws set the tolerance."""

        def drawn(masks: int) -> Losses:
            trainee.draw_for_step()
            reseed(trainee.device, masks)
            return trainee.backward(batch)

        expected = cls(trainee, drawn(0))
        errors = [expected._errors(drawn(masks)) for masks in range(1, _DRAWS)]
        for name in expected._limits:
            expected._limits[name] += 2 * max(one[name] for one in errors)
        # Dropout can turn gradients so far that having none at all would pass.
        expected._limits["gradient lengths"] = _LENGTHS_UNDER_DROPOUT
        return expected

    def fault(self, losses: Losses) -> str | None:
        """In a later backward pass of the same trainee."""
        for name, off in self._errors(losses).items():
            if not off <= self._limits[name]:
                return f"Its {name} differ by {off:.0%}."
        return None

    def _errors(self, losses: Losses) -> dict[str, float]:
        outcome = _outcome(self._trainee, losses)
        return {
            name: float((outcome[name] - value).norm() / value.norm().clamp(min=1e-12))
            for name, value in self._values.items()
        }


def _outcome(trainee: Trainee, losses: Losses) -> Mapping[str, Tensor]:
    gradients = trainee.gradients()
    return {
        "losses": torch.stack(list(losses.values())),
        "gradients": torch.cat([one.flatten() for one in gradients]),
        "gradient lengths": torch.stack([one.norm() for one in gradients]),
    }
