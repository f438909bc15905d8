"""Starts pipeline.json on Kubeflow Pipelines, unless its last run still goes on."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

_HERE = Path(__file__).parent
_ENDED = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--url", "--namespace", "--name", "--service-account"):
        parser.add_argument(option, required=True)
    options = parser.parse_args()
    api, name, namespace = f"{options.url}/apis/v2beta1", options.name, options.namespace

    experiment = _newest(api, "experiments", name, namespace=namespace) or _call(
        f"{api}/experiments", {"display_name": name, "namespace": namespace}
    )
    within = {"experiment_id": experiment["experiment_id"]}
    if (last := _newest(api, "runs", name, **within)) and last.get("state") not in _ENDED:
        print(f"Run {last['run_id']} still goes on, so none starts.")
        return
    run = within | {
        "display_name": name,
        "service_account": options.service_account,
        "pipeline_spec": json.loads((_HERE / "pipeline.json").read_text()),
    }
    print(f"Started run {_call(f'{api}/runs', run)['run_id']}.")


def _newest(api: str, kind: str, name: str, **scope: str) -> Any:
    named = {"predicates": [{"key": "display_name", "operation": "EQUALS", "string_value": name}]}
    query = scope | {"filter": json.dumps(named), "sort_by": "created_at desc", "page_size": "1"}
    return next(iter(_call(f"{api}/{kind}?{urlencode(query)}").get(kind) or ()), None)


def _call(url: str, body: Any = None) -> Any:
    token = (_HERE / "token").read_text()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        with urlopen(
            Request(url, body and json.dumps(body).encode(), headers), timeout=120
        ) as reply:
            return json.load(reply)
    except HTTPError as error:
        sys.exit(f"Kubeflow answered {error.code}: {error.read().decode()}")


if __name__ == "__main__":
    main()
