"""Who is champion, as the store knows it: `models/<name>/`. MLflow's registry only mirrors this."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from roadworks.errors import UsageError
from roadworks.store.artifacts import FORMAT, Link, Store, require_known_format
from roadworks.store.results import CHAMPION, JsonFile
from roadworks.tracking.lock import exclusively


class Champion(JsonFile):
    file_name = "champion.json"
    version: int
    """Counts from 1."""
    run: str
    name: str
    """`stage/seed-N` in that run."""
    checkpoint: Link
    snapshot: Link
    cache: str
    """The digest of the samples that it trained on."""
    parent: int | None
    """The version from whose weights it started."""
    driver: dict[str, Any] = {}
    """The `driver` settings with which it won, where they are not the defaults. It keeps them."""

    def is_same_as(self, checkpoint: Link, driver: dict[str, Any]) -> bool:
        return (self.checkpoint.digest, self.driver) == (checkpoint.digest, driver)


class SceneList(JsonFile):
    file_name = "scenes.json"
    name: str
    logs: dict[str, str]
    """The digest of each pinned log."""


class _Reigns(BaseModel):
    format: int = FORMAT
    champions: list[Champion] = []


class History:
    """As it was when opened."""

    def __init__(self, store: Store, model: str) -> None:
        self._files, self.model = store.files, model
        self._file = f"models/{model}/champions.json"
        self.champions = self._read()

    def _read(self) -> list[Champion]:
        if (data := self._files.read(self._file)) is None:
            return []
        require_known_format(data, self._files.uri(self._file))
        return _Reigns.model_validate_json(data).champions

    @property
    def current(self) -> Champion | None:
        return self.version(len(self.champions))

    def version(self, number: int | None) -> Champion | None:
        return self.champions[number - 1] if number else None

    def with_digest(self, digest: str) -> Champion | None:
        return next((one for one in self.champions if one.checkpoint.digest == digest), None)

    def ancestry(self, champion: Champion | None) -> Iterator[Champion]:
        """Itself, and all whose weights it inherits."""
        while champion is not None:
            yield champion
            champion = self.version(champion.parent)

    def crown(self, winner: Champion, card: str = "") -> None:
        """Provided that the champion it beat still holds the title. A repeat changes nothing."""
        with exclusively(self._files, "champions"):
            self.champions = self._read()
            if self.current and self.current.is_same_as(winner.checkpoint, winner.driver):
                return
            if winner.version != len(self.champions) + 1:
                raise UsageError(
                    f"Version {len(self.champions)} of {self.model} has become champion since the "
                    "verdict, so nothing is promoted. `roadworks run` compares against it."
                )
            self._files.write(self.card_file(winner.version), card.encode())
            self.champions.append(winner)
            reigns = _Reigns(champions=self.champions)
            self._files.write(self._file, reigns.model_dump_json(indent=1).encode())

    def card_file(self, version: int) -> str:
        return f"models/{self.model}/cards/{version}.md"

    def card(self, version: int) -> str:
        return (self._files.read(self.card_file(version)) or b"").decode()

    def scene_list(self, name: str) -> SceneList | None:
        data = self._files.read(self._scenes_file(name))
        return None if data is None else SceneList.model_validate_json(data)

    def pin(self, scenes: SceneList) -> None:
        """Unless a list has that name already."""
        with exclusively(self._files, "champions"):
            if self.scene_list(scenes.name) is None:
                self._files.write(self._scenes_file(scenes.name), scenes.encoded())

    def _scenes_file(self, name: str) -> str:
        return f"models/{self.model}/scenes/{name}.json"


def champion_named(store: Store, uri: str) -> Champion | None:
    """For `models:/NAME@champion`, if this store has one."""
    named = re.fullmatch(rf"models:/(\w[\w.-]*)@{CHAMPION}", uri)
    return History(store, named[1]).current if named else None
