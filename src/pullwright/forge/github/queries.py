"""The GraphQL that reads a pull request: one request, with only the parts that the rules need."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from pullwright.forge.github import protection
from pullwright.forge.github.graphql import ACTOR, PAGE
from pullwright.language.facts import RULE_FILES
from pullwright.model.pull import PullFields

CODE_OWNERS_FILES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
LINK = f"number state headRefOid headRefName baseRefName isCrossRepository author {ACTOR} body @include(if: $body)"
"""The fields from which a `PullRef` is made."""


@dataclass(frozen=True)
class Connection:
    """A paged list in the pull request's query, read under the alias `name`.

    In its text, `{page}` stands for the paging arguments.
    """

    name: str
    need: PullFields
    text: str
    path: tuple[str | int, ...] = ()
    """The fields that lead from the alias to the list."""


def _list(name: str, need: PullFields, field: str, nodes: str, arguments: str = "") -> Connection:
    return Connection(name, need, f"{field}({{page}}{arguments}) {{ {PAGE} nodes {{ {nodes} }} }}")


def _of_head(name: str, need: PullFields, text: str, *path: str) -> Connection:
    # Not through `headRef`: for a fork that points into the fork, which has none of the checks.
    return Connection(
        name, need, f"commits(last: 1) {{ nodes {{ commit {{ oid {text} }} }} }}", ("nodes", 0, "commit", *path)
    )


_REVIEWER = "requestedReviewer { __typename ... on User { login } ... on Bot { login } ... on Team { combinedSlug } }"
_ASSIGNEE = "assignee { __typename ... on User { login } ... on Bot { login } }"
_EVENTS = {
    "LABELED_EVENT": ("LabeledEvent", "label { name }"),
    "UNLABELED_EVENT": ("UnlabeledEvent", "label { name }"),
    "ASSIGNED_EVENT": ("AssignedEvent", _ASSIGNEE),
    "UNASSIGNED_EVENT": ("UnassignedEvent", _ASSIGNEE),
    "REVIEW_REQUESTED_EVENT": ("ReviewRequestedEvent", _REVIEWER),
    "CLOSED_EVENT": ("ClosedEvent", ""),
    "BASE_REF_CHANGED_EVENT": ("BaseRefChangedEvent", ""),
    "AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT": ("AutomaticBaseChangeSucceededEvent", ""),
    "HEAD_REF_RESTORED_EVENT": ("HeadRefRestoredEvent", ""),
}
_GIT_ACTOR = "{ name email user { login } }"
CONTEXTS = f"""__typename
    ... on CheckRun {{ databaseId name status conclusion completedAt externalId title
        checkSuite {{ databaseId app {{ slug }} workflowRun {{ databaseId event workflow {{ id name }} }} }} }}
    ... on StatusContext {{ context state description creator {ACTOR} }}"""

PARTS = (
    _list("labels", PullFields.NOTHING, "labels", "name"),
    _list("comments", PullFields.NOTHING, "comments", f"fullDatabaseId body createdAt updatedAt author {ACTOR}"),
    # Always, since the Summary is among them.
    _of_head(
        "checks",
        PullFields.NOTHING,
        f"statusCheckRollup {{ contexts({{page}}) {{ {PAGE} nodes {{ {CONTEXTS} }} }} }}",
        "statusCheckRollup",
        "contexts",
    ),
    _list("files", PullFields.FILES, "files", "path changeType"),
    _list(
        "commits",
        PullFields.COMMITS | PullFields.UPDATES,
        "commits",
        f"""commit {{ oid message authoredDate committedDate author {_GIT_ACTOR} committer {_GIT_ACTOR}
        signature {{ isValid }} parents(first: 2) {{ nodes {{ oid }} }} }}""",
    ),
    _list(
        "reviews",
        PullFields.REVIEWS,
        "reviews",
        f"fullDatabaseId state body submittedAt authorCanPushToRepository author {ACTOR} commit {{ oid }}",
    ),
    _list("requests", PullFields.REVIEW_REQUESTS, "reviewRequests", _REVIEWER),
    _list("threads", PullFields.THREADS, "reviewThreads", "id isResolved"),
    _of_head(
        "deployments",
        PullFields.DEPLOYMENTS,
        f"deployments({{page}}) {{ {PAGE} nodes {{ environment state createdAt }} }}",
        "deployments",
    ),
    _list(
        "history",
        PullFields.HISTORY,
        "timelineItems",
        "__typename "
        + " ".join(f"... on {name} {{ id createdAt actor {ACTOR} {rest} }}" for name, rest in _EVENTS.values()),
        f", itemTypes: [{', '.join(_EVENTS)}]",
    ),
    _list(
        "forced",
        PullFields.UPDATES,
        "timelineItems",
        "... on HeadRefForcePushedEvent { createdAt afterCommit { oid } }",
        ", itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT]",
    ),
)

_CORE = f"""id number url title body state isDraft locked createdAt updatedAt closedAt mergedAt
    author {ACTOR} mergedBy {ACTOR} mergeCommit {{ oid }} milestone {{ title }}
    baseRefName baseRefOid baseRef {{ target {{ oid }} }} headRefName headRefOid headRef {{ name }}
    headRepository {{ nameWithOwner }} maintainerCanModify assignees(first: 100) {{ nodes {{ __typename login }} }}"""
_SHARING = "associatedPullRequests(first: 20{}) {{ nodes {{ number state headRefOid repository {{ databaseId }} }} }}"
_SCALARS = {
    # By branch as well, since a commit in a fork need not be associated with its pull requests.
    PullFields.SAME_HEAD: f"""sameBranch: headRef {{ {_SHARING.format(", states: [OPEN]")} }}
        sameCommit: commits(last: 1) {{ nodes {{ commit {{ {_SHARING.format("")} }} }} }}""",
    PullFields.CONFLICT: "mergeable",
    PullFields.FILES: "changedFiles",
    PullFields.LINES: "additions deletions",
    PullFields.COMMITS: "commitCount: commits { totalCount }",
    PullFields.REVIEW_DECISION: "reviewDecision",
    PullFields.BEHIND: "behind: baseRef { compare(headRef: $head) { behindBy headTarget { oid } } }",
}


def _rule_files(fields: str) -> str:
    """Returns the selection of each possible rule file on the default branch, which GraphQL calls `HEAD`."""
    blobs = (
        f'file{n}: object(expression: "HEAD:{path}") {{ ... on Blob {{ {fields} }} }}'
        for n, path in enumerate(RULE_FILES)
    )
    return " ".join(blobs)


def of_repository(text: str, variables: str = "", beside: str = "") -> str:
    """Returns a query that selects `text` in the repository, and `beside` at the top level."""
    repository = f"repository(owner: $owner, name: $name) {{ {text} }}"
    return f"query($owner: String!, $name: String!{variables}) {{ {beside} {repository} }}"


BLOB = "oid text isBinary isTruncated"
OVERVIEW = of_repository(
    f"""id databaseId isArchived nameWithOwner mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
    defaultBranchRef {{ name target {{ oid }} }}
    {_rule_files(BLOB)} pullRequest(number: $number) @include(if: $one) {{ headRefOid }}""",
    ", $number: Int!, $one: Boolean!",
    "viewer { login }",
)


def parts_for(needs: PullFields) -> list[Connection]:
    return [part for part in PARTS if not part.need or part.need & needs]


def _selected(parts: Iterable[Connection], page: str) -> str:
    return " ".join(f"{part.name}: {part.text.replace('{page}', page)}" for part in parts)


@cache
def pull_query(needs: PullFields, lacking: frozenset[str]) -> str:
    """Returns the query for a pull request, with the first page of each list that `needs` calls for.

    It leaves out the fields in `lacking`: see `GitHubApi.query_what_is_there`.
    """
    scalars = " ".join(text for need, text in _SCALARS.items() if need & needs)
    if PullFields.PROTECTION in needs:
        scalars += f" {protection.selection(lacking)}"
    pull = f"pullRequest(number: $number) {{ {_CORE} {scalars} {_selected(parts_for(needs), 'first: 100')} }}"
    variables = ", $number: Int!" + (", $head: String!" if PullFields.BEHIND in needs else "")
    return of_repository(f"databaseId nameWithOwner {_rule_files('oid')} {pull}", variables)


@cache
def next_page_query(part: Connection) -> str:
    """Returns the query for a further page of one of a pull request's lists."""
    pull = f"pullRequest(number: $number) {{ headRefOid {_selected([part], 'first: 100, after: $after')} }}"
    return of_repository(pull, ", $number: Int!, $after: String")


def rules_version(repository: dict[str, dict[str, str] | None]) -> str:
    """Returns a value that changes whenever the rule file does."""
    return ",".join((repository[f"file{n}"] or {}).get("oid", "") for n in range(len(RULE_FILES)))
