"""Sets each variant of a sweep against its baseline. One that failed is shown as missing."""

import pandas as pd

from roadworks.reporting.statistics import NotComparable, paired_difference
from roadworks.reporting.sweep import sweep_page
from roadworks.steps.config import SweepEntry, SweepStep
from roadworks.steps.context import Context
from roadworks.store.results import REPORT_FILE, TABLE_FILE, Difference, Score, Scores
from roadworks.store.sweep_table import SweepRow, SweepTable


def run(context: Context) -> None:
    config = context.config(SweepStep)
    variants = {variant.name: variant for variant in config.variants}
    rows = [
        _row(context, benchmark, variant, variants.get(variant.against or ""))
        for variant in config.variants
        for benchmark in variant.benchmarks
    ]
    context.write(table := SweepTable(rows=rows))
    (context.out / REPORT_FILE).write_text(sweep_page(config.title, table), encoding="utf-8")


def _row(
    context: Context, benchmark: str, variant: SweepEntry, against: SweepEntry | None
) -> SweepRow:
    step = variant.benchmarks[benchmark]
    row = SweepRow(
        variant=variant.name,
        overrides=variant.overrides,
        benchmark=benchmark,
        score=_headline(context, step),
        against=variant.against,
    )
    if row.score is None:
        row.problem = "It has no score." if step in context.inputs else "A step of it failed."
    elif against is not None:
        try:
            row.difference = _difference(context, against, benchmark, step, row.score)
        except NotComparable as refusal:
            row.problem = str(refusal)
    return row


def _difference(
    context: Context, against: SweepEntry, benchmark: str, step: str, score: Score
) -> Difference:
    other = against.benchmarks.get(benchmark, "")
    if (reference := _headline(context, other)) is None:
        raise NotComparable(f"There is no score of {against.name}.")
    if _version_of_logs(context, other) != _version_of_logs(context, step):
        raise NotComparable(f"It is scored on other logs than {against.name}.")
    before, after = _rows(context, other, reference), _rows(context, step, score)
    higher_is_better = context.read(step, Scores).higher_is_better
    return paired_difference(before, after, score.metric, higher_is_better)


def _headline(context: Context, step: str) -> Score | None:
    """The last trained policy's."""
    scores = context.read(step, Scores).scores if step in context.inputs else []
    return next((one for one in scores[::-1] if one.by_seed and one.mean is not None), None)


def _version_of_logs(context: Context, step: str) -> str | None:
    """Generated logs keep their names when the world changes. A simulator's scenes have none."""
    first, *_ = context.inputs[step].parts.values()
    return context.store.get(first.path).identity.inputs.get("logs")


def _rows(context: Context, step: str, score: Score) -> pd.DataFrame:
    table = pd.read_parquet(context.store.open(context.inputs[step].link) / TABLE_FILE)
    return table[table["policy"] == score.policy]
