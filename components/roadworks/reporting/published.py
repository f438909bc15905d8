"""Published results on the official benchmarks, of policies trained only by imitation."""

from roadworks.reporting.summaries import Published

_POST = '"Driving Made Simple" (KE:SAI, 2026)'
_RESULTS = {  # the post's own policy, and the best other one that it lists
    "alpasim-physical-ai": (78.4, "Alpamayo 1", 56.0),
    "alpasim-nuplan": (90.3, "SimScale GTRS-Dense", 88.5),
    "odyssey-nonreactive": (43.3, "SafeDrive", 44.4),
    "odyssey-reactive": (43.3, "SafeDrive", 48.9),
    "hugsim": (38.5, "DrivoR-Scale", 38.1),
    "navsim-v1": (87.9, "ReDrive", 91.0),
    "navsim-v2": (34.9, "SimWAM", 37.6),
}


def published_on(benchmark: str) -> list[Published]:
    if benchmark not in _RESULTS:
        return []
    own, other, others = _RESULTS[benchmark]
    results = [
        Published(policy="Driving Made Simple", mean=own, source=f"{_POST}, mean of three seeds"),
        Published(policy=other, mean=others, source=f"as listed in {_POST}"),
    ]
    return sorted(results, key=lambda one: -one.mean)
