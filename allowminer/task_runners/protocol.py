"""The interface of the module that reads one manifest format."""

from typing import Protocol

from allowminer.task_runners.files import ManifestFiles
from allowminer.task_runners.planner import Planner


class ManifestReader(Protocol):
    def expand_request(self, planner: Planner, directory: str) -> None:
        """Record in `planner` what its request would run from `directory`."""

    def list_task_names(self, files: ManifestFiles, directory: str) -> list[str]:
        """Return the names of the tasks that can be requested in `directory`."""
