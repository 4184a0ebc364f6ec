"""Rule files as a forge holds them: always from the default branch."""

from pullwright.config.yaml.tree import decode
from pullwright.forge.interface import Forge, NotFound, ends_of
from pullwright.git.repository import LocalRepository
from pullwright.language.facts import RULE_FILES
from pullwright.model.finding import Source
from pullwright.model.pull import Pull


def no_rule_file(forge: Forge) -> NotFound:
    where = f"{forge.address.full_name} has no rule file on its default branch"
    return NotFound(f"{where}. Add one of {', '.join(RULE_FILES)}; `pullwright init` writes a first one.")


def extended_source(forge: Forge, name: str) -> Source:
    other = forge.for_repository(f"{forge.address.owner}/{name}")
    found = other.overview().rule_file
    if found is None:
        raise no_rule_file(other)
    return decode(f"{name}:{found.path}", found.data)


def merged_result(forge: Forge, pull: Pull) -> str:
    """Returns a commit with what the base branch would hold after the merge, or the head where that conflicts."""
    with forge.rewriting(ends_of(pull)) as rewriter:
        tree, conflicts = rewriter.merge_trees(pull.base_sha, pull.head_sha)
        return pull.head_sha if conflicts is not None else rewriter.commit(tree, [pull.base_sha], "Merge")


def source_at(forge: Forge, commit: str) -> Source | None:
    """Reads the rule file at a commit from the clone, which must have that commit."""
    found = LocalRepository(forge.clone.git(), commit).read_first(RULE_FILES)
    return decode(*found) if found else None
