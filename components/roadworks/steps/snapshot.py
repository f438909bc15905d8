"""Gives the data a version: the digest of this step's result."""

from roadworks.logs.catalog import by_name, find_logs, require_roles
from roadworks.logs.config import DataConfig
from roadworks.logs.versions import LogVersion, Snapshot, refuse_leaks
from roadworks.steps.config import SnapshotStep
from roadworks.steps.context import Context


def run(context: Context) -> None:
    data = context.config(SnapshotStep).data
    pieces = [
        _generated(context, data) if step == "generate" else context.read(step, Snapshot)
        for step in context.inputs
    ]
    logs = by_name(log for piece in pieces for log in piece.logs)
    rejected = [one for piece in pieces for one in piece.rejected]
    rejected.sort(key=lambda one: (one.log, one.reason))
    require_roles((role for log in logs for role in log.roles), rejected)
    snapshot = Snapshot(logs=logs, rejected=rejected)
    refuse_leaks(snapshot, data.reuse_log_names)
    context.write(snapshot)
    print(f"{len(logs)} logs, {len(rejected)} set aside.")


def _generated(context: Context, data: DataConfig) -> Snapshot:
    """These need no hashing: their artifact's manifest has the hashes."""
    roots, files = context.log_roots(data), context.inputs["generate"].files
    roots = {name: root for name, root in roots.items() if data.sources[name].root is None}
    found, rejected = find_logs(data, roots)
    logs = []
    for log in found:
        names = roots[log.source].listing(folder := f"logs/{log.name}")
        logs.append(LogVersion.of(log, {name: files[f"{folder}/{name}"].sha256 for name in names}))
    return Snapshot(logs=logs, rejected=rejected)
