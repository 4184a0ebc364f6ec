"""Reads a pull request from GitHub into a `Pull`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from pullwright.forge.github import protection, queries
from pullwright.forge.github.api import GitHubApi
from pullwright.forge.github.graphql import dig, login_of
from pullwright.forge.rest import file_changes, parse_time
from pullwright.model.forge_errors import ForgeDown, Refused, StaleHead
from pullwright.model.protection import Protection
from pullwright.model.pull import CheckRun, Comment, Commit, Event, PostedCheck, Pull, PullFields, PullRef, Review
from pullwright.model.verdict import Incomplete, Unknown

EXTERNAL_ID = "pullwright:"
_PULL = ("repository", "pullRequest")
_COMPUTING = Unknown("GitHub is still working it out", computing=True)
_EVENTS: dict[str, Any] = {
    "LabeledEvent": ("label", True),
    "UnlabeledEvent": ("label", False),
    "AssignedEvent": ("assignee", True),
    "UnassignedEvent": ("assignee", False),
    "ReviewRequestedEvent": ("reviewer", True),
    "ClosedEvent": ("closed", True),
    "BaseRefChangedEvent": ("retargeted", True),
    "AutomaticBaseChangeSucceededEvent": ("retargeted", True),
    "HeadRefRestoredEvent": ("restored", True),
}


class GitHubPullReader:
    """Reads one pull request once. Raises StaleHead if the head moves between two of its requests."""

    def __init__(self, forge: GitHubApi, number: int, needs: PullFields, head_sha: str | None) -> None:
        self.forge = forge
        self.number = number
        self.needs = needs
        head = {"head": head_sha or f"refs/pull/{number}/head"} if PullFields.BEHIND in needs else {}
        self.reply = forge.query_what_is_there(partial(queries.pull_query, needs), number=number, **head)
        self.data: dict[str, Any] = dig(self.reply.data, *_PULL)
        if self.data is None:
            raise forge.explain_absence(self.reply, number)
        self._lists: dict[str, list[Any] | Unknown] = {}

    def read(self) -> Pull:
        pull = self._core()
        readers: dict[PullFields, Callable[[Pull], dict[str, Any]]] = {
            PullFields.CONFLICT: self._conflict,
            PullFields.FILES: self._files,
            PullFields.LINES: lambda _: {
                "added_lines": self.data["additions"],
                "deleted_lines": self.data["deletions"],
            },
            PullFields.BEHIND: self._behind,
            PullFields.COMMITS: self._commits,
            PullFields.UPDATES: self._updates,
            PullFields.REVIEWS: lambda _: {"reviews": self._each("reviews", _reviews)},
            PullFields.REVIEW_REQUESTS: lambda _: {"requested_reviewers": self._each("requests", _requested)},
            PullFields.REVIEW_DECISION: lambda _: {"review_decision": self._scalar("reviewDecision")},
            PullFields.THREADS: lambda _: {"threads": self._each("threads", _threads, dict)},
            PullFields.DEPLOYMENTS: lambda _: {"deployments": self._each("deployments", _deployments, dict)},
            PullFields.HISTORY: lambda _: {"history": self._each("history", events_in)},
            PullFields.SAME_HEAD: self._same_head,
            PullFields.PROTECTION: lambda pull: {"protection": protection.read(self.forge, self.reply, pull)},
        }
        pull = replace(
            pull, **{k: v for need, read in readers.items() if need in self.needs for k, v in read(pull).items()}
        )
        if (
            PullFields.CODE_OWNERS in self.needs
            and isinstance(pull.protection, Protection)
            and pull.protection.code_owners
        ):
            found = self.forge.read_file(pull.base_sha, queries.CODE_OWNERS_FILES)
            pull = replace(pull, code_owners=found.data.decode("utf-8-sig", "replace") if found else "")
        return pull

    def _core(self) -> Pull:
        data = self.data
        labels = self._nodes("labels")
        checks = self._nodes("checks")
        repository = self.reply.data["repository"]
        # Mistaking one of these for absent could allow a merge, or undo a toggled label.
        failures = (self.reply.failure(*_PULL, name) for name in ("author", "headRepository", "baseRef"))
        if isinstance(unknown := next((f for f in failures if f is not None), labels), Unknown):
            raise ForgeDown(f"The pull request could not be read. {unknown.reason}.")
        milestone = self._scalar("milestone")
        return Pull(
            repository=repository["nameWithOwner"],
            repository_id=str(repository["databaseId"]),
            number=self.number,
            id=data["id"],
            url=data["url"],
            title=data["title"],
            body=data["body"],
            author=login_of(data["author"]),
            base=data["baseRefName"],
            base_sha=dig(data, "baseRef", "target", "oid") or data["baseRefOid"],
            head=data["headRefName"],
            head_sha=data["headRefOid"],
            head_repository=dig(data, "headRepository", "nameWithOwner"),
            head_exists=data["headRef"] is not None,
            maintainer_can_edit=data["maintainerCanModify"],
            draft=data["isDraft"],
            closed=data["state"] != "OPEN",
            merged=data["state"] == "MERGED",
            locked=data["locked"],
            merged_by=login_of(data["mergedBy"]) if data["mergedBy"] else None,
            merge_commit_sha=dig(data, "mergeCommit", "oid"),
            milestone=milestone if isinstance(milestone, Unknown) else dig(milestone, "title"),
            created_at=parse_time(data["createdAt"]),
            updated_at=parse_time(data["updatedAt"]),
            closed_at=parse_time(data["closedAt"]),
            merged_at=parse_time(data["mergedAt"]),
            labels=tuple(node["name"] for node in unknown),
            assignees=tuple(map(login_of, data["assignees"]["nodes"])),
            rules_version=queries.rules_version(repository),
            parts=self.needs,
            comments=self._each("comments", _comments),
            checks=self._each("checks", check_runs),
            posted=() if isinstance(checks, Unknown) else tuple(posted_by(checks, self.forge.login)),
        )

    def _scalar(self, name: str) -> Any:
        failure = self.reply.failure(*_PULL, name)
        return self.data[name] if failure is None else failure

    def _each(self, name: str, convert: Callable[[list[Any]], Iterator[Any]], into: type = tuple) -> Any:
        """Returns the nodes of the connection `name`, converted and collected, or Unknown if it could not be read."""
        nodes = self._nodes(name)
        return nodes if isinstance(nodes, Unknown) else into(convert(nodes))

    def _nodes(self, name: str) -> list[Any] | Unknown:
        if name not in self._lists:
            self._lists[name] = self._all_pages(next(part for part in queries.PARTS if part.name == name))
        return self._lists[name]

    def _all_pages(self, part: queries.Connection) -> list[Any] | Unknown:
        reply = self.reply
        nodes: list[Any] = []
        while True:
            # A token that may not read Actions or an app still gets the check runs, without their workflow or app.
            if (failure := reply.failure(*_PULL, part.name, except_in=("workflowRun", "app"))) is not None:
                return failure
            data = dig(reply.data, *_PULL)
            if data is None or data["headRefOid"] != self.data["headRefOid"]:
                raise StaleHead("the head has moved")
            if part.path and dig(data, part.name, *part.path[:3], "oid") not in (data["headRefOid"], None):
                return _COMPUTING
            connection = dig(data, part.name, *part.path)
            if connection is None:
                return nodes if part.path else Unknown("GitHub did not tell")
            nodes += filter(None, connection["nodes"])
            if not connection["pageInfo"]["hasNextPage"]:
                return nodes
            after = connection["pageInfo"]["endCursor"]
            reply = self.forge.query(queries.next_page_query(part), number=self.number, after=after)

    def _same_head(self, pull: Pull) -> dict[str, Any]:
        """Finds the repository's other open pull requests that have the same head commit."""
        if any(self.reply.failure(*_PULL, name) is not None for name in ("sameBranch", "sameCommit")):
            return {}
        holders = (self.data["sameBranch"], dig(self.data, "sameCommit", "nodes", 0, "commit"))
        numbers = {
            node["number"]
            for holder in holders
            for node in dig(holder, "associatedPullRequests", "nodes") or ()
            if (node["state"], node["headRefOid"]) == ("OPEN", pull.head_sha)
            and str(node["repository"]["databaseId"]) == pull.repository_id
        }
        return {"same_head": tuple(sorted(numbers - {pull.number}))}

    def _conflict(self, pull: Pull) -> dict[str, Any]:
        state = self.data["mergeable"]
        # GitHub never works it out for a closed pull request.
        return {"conflict": _COMPUTING if state == "UNKNOWN" and not pull.closed else state == "CONFLICTING"}

    def _files(self, pull: Pull) -> dict[str, Any]:
        first_page = self.data["files"]
        count = self.data["changedFiles"]
        nodes = first_page["nodes"] if first_page else []
        rows = [(node["path"], node["changeType"].lower(), None) for node in nodes if node]
        # Only REST tells where a renamed file came from.
        if len(rows) < count or any(state == "renamed" for _, state, _ in rows):
            try:
                listed = self.forge.pages(f"{self.forge.path}/pulls/{self.number}/files")
                rows = [(row["filename"], row["status"], row.get("previous_filename")) for row in listed]
            except Refused as refusal:
                return {"files": Unknown(f"GitHub says: {refusal}"), "file_count": count}
        files = tuple(change for row in rows for change in file_changes(*row))
        cut_off = Unknown(f"GitHub lists only {len(rows):,} of the {count:,} files")
        return {"files": files if len(rows) >= count else Incomplete(files, cut_off), "file_count": count}

    def _behind(self, pull: Pull) -> dict[str, Any]:
        comparison = dig(self.data, "behind", "compare")
        if pull.merged:
            return {"behind": 0}
        if comparison and dig(comparison, "headTarget", "oid") == pull.head_sha:
            return {"behind": comparison["behindBy"]}
        try:
            path = f"{self.forge.path}/compare/{pull.base_sha}...{pull.head_sha}"
            # Only the first page carries the diff.
            return {"behind": self.forge.http.get(path, per_page=1, page=2)["behind_by"]}
        except Refused as refusal:
            return {"behind": Unknown(f"GitHub could not compare the branches: {refusal}")}

    def _commits(self, pull: Pull) -> dict[str, Any]:
        commits = self._each("commits", _commits)
        count = dig(self.data, "commitCount", "totalCount")
        if isinstance(commits, tuple) and len(commits) < count:
            commits = Incomplete(commits, Unknown(f"GitHub lists only {len(commits):,} of the {count:,} commits"))
        return {"commits": commits, "commit_count": commits if count is None else count}

    def _updates(self, pull: Pull) -> dict[str, Any]:
        commits = self._nodes("commits")
        forced = self._nodes("forced")
        if isinstance(commits, Unknown) or isinstance(forced, Unknown):
            return {"updates": commits if isinstance(commits, Unknown) else forced}
        since = max([self.data["createdAt"], *(event["createdAt"] for event in forced)])
        pushed = [node["commit"]["oid"] for node in commits if node["commit"]["committedDate"] > since]
        return {"updates": tuple(dict.fromkeys([dig(event, "afterCommit", "oid") or "" for event in forced] + pushed))}


def link_of(node: dict[str, Any]) -> PullRef:
    ends = node["headRefOid"], node["headRefName"], node["baseRefName"], node["isCrossRepository"]
    return PullRef(node["number"], *ends, node["state"] == "OPEN", login_of(node["author"]), node.get("body", ""))


def comment_of(node: dict[str, Any]) -> Comment:
    times = (datetime.fromisoformat(node[name]) for name in ("createdAt", "updatedAt"))
    return Comment(int(node["fullDatabaseId"]), login_of(node["author"]), node["body"], *times)


def _comments(nodes: list[Any]) -> Iterator[Comment]:
    return map(comment_of, nodes)


def _state(node: dict[str, Any]) -> str:
    if node["__typename"] == "StatusContext":
        return "pending" if node["state"] == "EXPECTED" else str(node["state"]).lower()
    return str(node["conclusion"]).lower() if node["status"] == "COMPLETED" else "pending"


def check_runs(nodes: list[Any]) -> Iterator[CheckRun]:
    """Converts the nodes of a check rollup, both check runs and statuses."""
    for node in nodes:
        if node["__typename"] == "StatusContext":
            yield CheckRun(node["context"], _state(node), 0)
            continue
        suite = node["checkSuite"]
        run = dig(node, "checkSuite", "workflowRun")
        app = dig(suite, "app", "slug") or "unknown"
        yield CheckRun(
            node["name"],
            _state(node),
            node["databaseId"],
            app,
            # Without the workflow, only the suite keeps apart two workflows' jobs of one name.
            workflow=dig(run, "workflow", "id") or (str(suite["databaseId"]) if app == "github-actions" else None),
            workflow_name=dig(run, "workflow", "name"),
            event=dig(run, "event"),
            run_id=str(run["databaseId"]) if run else None,
            ended_at=parse_time(node["completedAt"]),
        )


def posted_by(nodes: list[Any], login: str) -> Iterator[PostedCheck]:
    """Yields the checks among a rollup's nodes that `login` posted, oldest first."""
    for node in sorted(nodes, key=lambda node: node.get("databaseId") or 0):
        if node["__typename"] == "StatusContext":
            if login_of(node["creator"]) == login:
                yield PostedCheck(node["context"], _state(node), node["description"] or "")
        elif f"{dig(node, 'checkSuite', 'app', 'slug')}[bot]" == login and (node["externalId"] or "").startswith(
            EXTERNAL_ID
        ):
            digest = node["externalId"].removeprefix(EXTERNAL_ID)
            yield PostedCheck(node["name"], _state(node), node["title"] or "", digest, node["databaseId"])


def _commits(nodes: list[Any]) -> Iterator[Commit]:
    for commit in (node["commit"] for node in nodes):
        yield Commit(
            commit["oid"],
            tuple(parent["oid"] for parent in commit["parents"]["nodes"]),
            commit["message"].rstrip("\n"),
            bool(dig(commit, "signature", "isValid")),
            dig(commit, "author", "name"),
            dig(commit, "committer", "name"),
            parse_time(commit["authoredDate"]),
            parse_time(commit["committedDate"]),
            dig(commit, "author", "email"),
            dig(commit, "committer", "email"),
            dig(commit, "author", "user", "login"),
            dig(commit, "committer", "user", "login"),
        )


def _reviews(nodes: list[Any]) -> Iterator[Review]:
    for node in sorted(nodes, key=lambda node: node["submittedAt"] or ""):
        if node["author"] and node["state"] != "PENDING":
            state: Any = node["state"].lower().replace("_", "-")
            counts = node["authorCanPushToRepository"] or node["author"]["__typename"] == "Bot"
            commit = dig(node, "commit", "oid")
            yield Review(int(node["fullDatabaseId"]), login_of(node["author"]), state, counts, commit, node["body"])


def _reviewer(node: dict[str, Any]) -> str:
    reviewer = node["requestedReviewer"]
    return f"@{reviewer['combinedSlug']}" if reviewer and "combinedSlug" in reviewer else login_of(reviewer)


def _requested(nodes: list[Any]) -> Iterator[str]:
    return map(_reviewer, nodes)


def _threads(nodes: list[Any]) -> Iterator[tuple[str, bool]]:
    return ((node["id"], node["isResolved"]) for node in nodes)


def _deployments(nodes: list[Any]) -> Iterator[tuple[str, str]]:
    # A deployment that succeeded becomes inactive once a later commit is deployed there.
    states = {
        "ACTIVE": "success",
        "INACTIVE": "success",
        "SUCCESS": "success",
        "ERROR": "failure",
        "FAILURE": "failure",
    }
    return (
        (node["environment"], states.get(node["state"], "pending"))
        for node in sorted(nodes, key=lambda n: n["createdAt"])
    )


def events_in(nodes: list[Any]) -> Iterator[Event]:
    """Converts the nodes of a timeline."""
    for node in nodes:
        kind, added = _EVENTS[node["__typename"]]
        name = _reviewer(node) if kind == "reviewer" else dig(node, "label", "name") or login_of(node.get("assignee"))
        yield Event(node["id"], kind, name, added, login_of(node["actor"]), datetime.fromisoformat(node["createdAt"]))
