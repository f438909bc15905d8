"""Sets each variant of a sweep against its baseline. One that failed is shown as missing."""

from collections import ChainMap
from collections.abc import Mapping

from roadworks.lineage.entrant import Entrant, Result
from roadworks.reporting.statistics import NotComparable
from roadworks.reporting.sweep import sweep_page
from roadworks.steps.config import SweepEntry, SweepStep
from roadworks.steps.context import Context
from roadworks.store.results import REPORT_FILE
from roadworks.store.sweep_table import SweepRow, SweepTable


def run(context: Context) -> None:
    config, results = context.config(SweepStep), {}
    for variant in config.variants:
        alone = context.run.variant(variant.name)
        stages = (Entrant(alone, stage).results for stage in reversed(alone.stages()))
        results[variant.name] = ChainMap(
            *stages
        )  # of each benchmark, the last stage that it scored
    rows = [
        _row(variant, benchmark, results, failed=step not in context.inputs)
        for variant in config.variants
        for benchmark, step in variant.benchmarks.items()
    ]
    context.write(table := SweepTable(rows=rows))
    (context.out / REPORT_FILE).write_text(sweep_page(config.title, table), encoding="utf-8")


def _row(
    variant: SweepEntry, benchmark: str, results: Mapping[str, Mapping[str, Result]], failed: bool
) -> SweepRow:
    own = results[variant.name].get(benchmark)
    row = SweepRow(
        variant=variant.name,
        overrides=variant.overrides,
        benchmark=benchmark,
        score=own.score if own else None,
        leaks=own.leaks if own else 0,
        against=variant.against,
    )
    if own is None:
        row.problem = "A step of it failed." if failed else "It has no score."
    elif variant.against is not None:
        try:
            if (before := results[variant.against].get(benchmark)) is None:
                raise NotComparable("The variant that it is set against has no score.")
            row.difference = own.against(before)
        except NotComparable as refusal:
            row.problem = str(refusal)
    return row
