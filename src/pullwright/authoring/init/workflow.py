"""Finds a repository's labeler file, and the options that its workflow runs it with."""

from pullwright.authoring.init.labeler import LabelerOptions
from pullwright.authoring.workflows import read_workflows
from pullwright.config.yaml.tree import decode
from pullwright.git.repository import LocalRepository
from pullwright.model.finding import Source

_FILES = (".github/labeler.yml", ".github/labeler.yaml")


def find_labeler(repository: LocalRepository) -> tuple[Source | None, LabelerOptions]:
    """Returns the labeler file, if there is one, and the options that its workflow sets."""
    options = next((it for workflow in read_workflows(repository) for it in workflow.uses_of("actions/labeler")), {})
    named = options.get("configuration-path", "").removeprefix("./")
    found = repository.read_first((named, *_FILES) if named in repository.paths else _FILES)
    dot = {"true": True, "false": False}.get(options.get("dot", "").lower())
    return decode(*found) if found else None, LabelerOptions(dot, options.get("sync-labels", "").lower() == "true")
