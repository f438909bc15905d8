import json
from pathlib import Path
from types import SimpleNamespace


class MetricCacheLoader:
    def __init__(self, folder):
        (index,) = Path(folder, "metadata").glob("*.csv")
        paths = map(Path, index.read_text().splitlines()[1:])
        self.paths = {path.parent.name: path for path in paths}

    def get_from_token(self, token):
        text = self.paths[token].read_text()
        return json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields))
