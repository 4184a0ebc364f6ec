"""Two rule files of a busy project that pass the same tests: a small one of ours, and vLLM's where it is at hand."""

from dataclasses import dataclass
from pathlib import Path

from tests.support import SHARED, VLLM_RULES


@dataclass(frozen=True)
class Project:
    """A rule file, and the names and texts in which it differs from the other."""

    path: Path
    cpu_owners: tuple[str, ...]
    preview_comment: str
    conflict_rule: str
    conflict_comment: str

    @property
    def rules(self):
        return self.path.read_text()


OURS = Project(
    path=Path(__file__).with_name("busy-project.yml"),
    cpu_owners=("dora", "emil"),
    preview_comment="Documentation preview for #{number} is on its way.",
    conflict_rule="report a conflict",
    conflict_comment="This conflicts with its base now, @alice.",
)
VLLM = Project(
    path=SHARED / VLLM_RULES,
    cpu_owners=("fadara01", "aditew01"),
    preview_comment="Documentation preview: https://vllm--{number}.org.readthedocs.build/en/{number}/",
    conflict_rule="ping author on conflicts and add 'needs-rebase' label",
    conflict_comment="Please rebase the PR, @alice.",
)
