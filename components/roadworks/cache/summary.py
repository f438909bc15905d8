"""What the index needs to know about each log's store, so that it opens none."""

from roadworks.logs.footprint import Footprint
from roadworks.store.results import JsonFile


class LogSummary(JsonFile):
    file_name = "summary.json"
    unusable: str | None = None
    """Why the log has no store."""
    detail: str = ""
    rendered: bool = False
    has_map: bool = True
    times_s: list[float] = []
    route_left_m: list[float] = []
    braking: list[bool] = []
    """These three have an entry for each sample."""
    rejected_samples: dict[str, int] = {}
    ends_before_s: list[float] = []
    """Those of `labels.future_s` for which none of its samples has a frame."""
    footprint: Footprint | None = None


class ShardSummary(JsonFile):
    file_name = "shard.json"
    logs: dict[str, LogSummary]
