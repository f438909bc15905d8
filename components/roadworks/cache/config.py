from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from roadworks.settings import Runtime, Settings


class CacheConfig(Settings):
    min_past_s: NonNegativeFloat
    min_future_s: PositiveFloat
    """A sample needs this much future. The rest of the horizon is masked where it is missing."""
    jpeg_quality: Annotated[int, Field(ge=1, le=100)]
    shards: Runtime[PositiveInt]
