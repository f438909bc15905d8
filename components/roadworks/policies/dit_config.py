from typing import Self

from pydantic import PositiveInt, model_validator

from roadworks.settings import Settings


class DitConfig(Settings):
    width: PositiveInt
    heads: PositiveInt

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.width % self.heads or self.width % 2:
            raise ValueError("width must be a multiple of heads, and of 2")
        return self
