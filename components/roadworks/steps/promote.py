"""Carries out the verdict in the store. The mirror then registers the model and moves the alias."""

from roadworks.lineage.model_card import model_card
from roadworks.reporting.config import ModelStep
from roadworks.steps.context import Context
from roadworks.store.results import Verdict
from roadworks.tracking.champions import Champion, History, SceneList


def run(context: Context) -> None:
    history = History(context.store, context.config(ModelStep).model)
    history.pin(context.read("verdict", SceneList))
    if (verdict := context.read("verdict", Verdict)).outcome == "accepted":
        winner = context.read("verdict", Champion)
        history.crown(winner, model_card(context.run, winner, verdict))
        print(f"Model card: {context.store.files.uri(history.card_file(winner.version))}")
    version = history.current.version if history.current else None
    print(f"The champion of {history.model} is version {version}." if version else "No champion.")
