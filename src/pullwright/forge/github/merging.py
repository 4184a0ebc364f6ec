"""The writes with which GitHub itself moves a branch: merges, and updates of a pull request's head."""

from pullwright.forge.github import graphql
from pullwright.forge.github.api import GitHubApi
from pullwright.model.forge_errors import Refused, StaleHead
from pullwright.model.pull import Pull

_UPDATE = """mutation($id: ID!, $head: GitObjectID!, $method: PullRequestBranchUpdateMethod!) {
    updatePullRequestBranch(input: { pullRequestId: $id, expectedHeadOid: $head, updateMethod: $method }) {
        clientMutationId } }"""
_MOVE_BRANCH = """mutation($id: ID!, $name: GitRefname!, $before: GitObjectID!, $after: GitObjectID!) {
    updateRefs(input: { repositoryId: $id, refUpdates: [{ name: $name, beforeOid: $before, afterOid: $after }] }) {
        clientMutationId } }"""


class GitHubMerging(GitHubApi):
    """The part of `client.GitHub` that merges and updates."""

    may_merge_twice = False

    def merge(self, pull: Pull, method: str, title: str | None, body: str | None) -> None:
        if method == "fast-forward":
            self._fast_forward(pull)
            return
        message = {name: text for name, text in (("commit_title", title), ("commit_message", body)) if text is not None}
        fields = {"sha": pull.head_sha, "merge_method": method, **message}
        try:
            self.http.write("PUT", f"{self.path}/pulls/{pull.number}/merge", fields, urgent=True)
        except Refused as refusal:
            if refusal.status == 409 or "was modified" in str(refusal):
                raise StaleHead(str(refusal)) from None
            raise

    def _fast_forward(self, pull: Pull) -> None:
        """Moves the base to the head, with GraphQL.

        REST cannot name the tip that it expects, and would bring back a commit that a force push has just removed.
        """
        ends = {"name": f"refs/heads/{pull.base}", "before": pull.base_sha, "after": pull.head_sha}
        try:
            graphql.mutate(self.http, _MOVE_BRANCH, urgent=True, id=self.node_id, **ends)
        except Refused:
            if self.branch_tip(pull.base) != pull.base_sha:
                raise StaleHead(f"{pull.base} has moved") from None
            raise

    # GitHub moves the head itself, guarded by its id. That needs no clone, and reaches forks that git may not.

    def rebase(self, pull: Pull, autosquash: bool) -> None:
        # GitHub's rebase leaves out merge commits without a word, and with them whatever was changed in one.
        is_linear = isinstance(pull.commits, tuple) and all(len(commit.parents) < 2 for commit in pull.commits)
        if autosquash or not is_linear:
            super().rebase(pull, autosquash)
        else:
            self._update_branch(pull, "REBASE")

    def update(self, pull: Pull) -> None:
        self._update_branch(pull, "MERGE")

    def _update_branch(self, pull: Pull, method: str) -> None:
        try:
            graphql.mutate(self.http, _UPDATE, urgent=True, id=pull.id, head=pull.head_sha, method=method)
        except Refused as refusal:
            if "head" in str(refusal).lower() and "match" in str(refusal):
                raise StaleHead(str(refusal)) from None
            raise
