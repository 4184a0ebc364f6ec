"""The stand-in holds its clients and itself to GitHub's schemas, and has GitHub's quirks."""

import base64

import httpx2
import pytest

from tests.forges.git import Renamed
from tests.forges.github import payloads

EVERYTHING = """
fragment who on Actor { __typename login }
fragment signed on GitActor { name email user { login } }
query($head: String!) {
  viewer { login }
  rateLimit { cost }
  organization(login: "acme") { team(slug: "core") { members(first: 100) { nodes { login } } } }
  repository(owner: "acme", name: "repo1") {
    name nameWithOwner mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
    defaultBranchRef { name target { oid } }
    object(expression: "HEAD:README.md") { ... on Blob { oid text byteSize isBinary isTruncated } }
    absent: object(expression: "HEAD:absent") { oid }
    labels(first: 100) { nodes { name } }
    pullRequest(number: 1) {
      id number url title body state isDraft locked merged createdAt updatedAt closedAt mergedAt mergedBy { ...who }
      mergeCommit { oid } milestone { title } author { ...who } baseRefName baseRefOid headRefName headRefOid
      headRef { name } headRepository { nameWithOwner } isCrossRepository maintainerCanModify mergeable reviewDecision
      additions deletions changedFiles labels(first: 100) { nodes { name } } assignees(first: 10) { nodes { login } }
      files(first: 100) { nodes { path changeType additions deletions } }
      baseRef {
        target { oid } compare(headRef: $head) { behindBy headTarget { oid } }
        refUpdateRule { requiredApprovingReviewCount requiredStatusCheckContexts requiresCodeOwnerReviews }
        rules(first: 100) { nodes { type parameters {
          ... on RequiredStatusChecksParameters {
            strictRequiredStatusChecksPolicy requiredStatusChecks { context integrationId }
          }
          ... on PullRequestParameters { requiredApprovingReviewCount allowedMergeMethods requireCodeOwnerReview }
        } } }
      }
      reviews(first: 100) { nodes {
        id databaseId fullDatabaseId state body submittedAt author { ...who } authorCanPushToRepository
        viewerDidAuthor commit { oid }
      } }
      reviewRequests(first: 100) { nodes { requestedReviewer { ...who ... on Team { slug combinedSlug } } } }
      reviewThreads(first: 100) { nodes { id isResolved } }
      comments(last: 100) { nodes {
        id databaseId fullDatabaseId body createdAt updatedAt author { ...who } editor { ...who } viewerDidAuthor
      } }
      timelineItems(last: 100, itemTypes: [LABELED_EVENT, ASSIGNED_EVENT, HEAD_REF_FORCE_PUSHED_EVENT]) { nodes {
        __typename
        ... on LabeledEvent { id createdAt actor { ...who } label { name } }
        ... on AssignedEvent { assignee { ...who } }
        ... on HeadRefForcePushedEvent { beforeCommit { oid } afterCommit { oid } }
      } }
      commits(last: 1) { totalCount nodes { commit {
        oid message authoredDate committedDate author { ...signed } committer { ...signed } signature { isValid }
        parents(first: 2) { totalCount nodes { oid } } deployments(last: 9) { nodes { environment state createdAt } }
        statusCheckRollup { contexts(first: 100) { nodes {
          ... on CheckRun {
            id databaseId name status conclusion title summary text externalId startedAt completedAt
            checkSuite { app { slug databaseId } workflowRun { databaseId event workflow { id name } } }
          }
          ... on StatusContext { context state description targetUrl createdAt creator { ...who } }
        } } }
      } } }
    }
  }
}
"""
UPDATE = "mutation($input: UpdatePullRequestBranchInput!) { updatePullRequestBranch(input: $input) { __typename } }"


@pytest.fixture
def rest(github):
    headers = {"Authorization": f"Bearer {github.token}"}
    with httpx2.Client(base_url=f"{github.url}/api/v3/repos/acme/repo1", headers=headers, trust_env=False) as client:
        yield client


@pytest.fixture
def graphql(github, rest):
    return lambda text, **values: rest.post(
        f"{github.url}/api/graphql", json={"query": text, "variables": values}
    ).json()


@pytest.fixture
def read(graphql):
    query = '{ repository(owner: "acme", name: "repo1") { pullRequest(number: 1) { FIELDS } } }'
    return lambda fields: graphql(query.replace("FIELDS", fields))["data"]["repository"]["pullRequest"]


@pytest.mark.parametrize(
    ("fields", "objection"),
    [
        ("colour", "breaks the GraphQL schema"),
        ("bodyHTML", "does not implement PullRequest.bodyHTML"),
        ("labels(first: 101) { totalCount }", "at most 100"),
        ("labels { nodes { name } }", "needs `first` or `last`"),
        ('reviews(first: 1, author: "bob") { totalCount }', "unexpected keyword argument 'author'"),
    ],
)
def test_graphql_violations(github, read, fields, objection):
    github.repo().open()
    with pytest.raises(KeyError):
        read(fields)
    assert objection in github.traffic.violations.pop()


@pytest.mark.parametrize(
    ("method", "path", "body", "objection"),
    [
        ("POST", "/issues/1/comments", {"body": 1}, "not of type 'string'"),
        ("POST", "/issues/1/comments", {}, "'body' is a required property"),
        ("PUT", "/pulls/1/merge", {"head_sha": "0"}, "no field 'head_sha'"),
        ("GET", "/pulls?limit=5", None, "no query parameter 'limit'"),
        ("GET", "/stargazers", None, "no such operation"),
    ],
)
def test_rest_violations(github, rest, method, path, body, objection):
    github.repo().open()
    assert rest.request(method, path, json=body).is_error
    assert objection in github.traffic.violations.pop()


def test_the_stand_ins_own_replies_are_checked(github, rest, monkeypatch):
    github.repo().add_label("bug")
    monkeypatch.setattr(payloads, "label", lambda _, label: {"name": label.name})
    rest.get("/labels")
    assert "the reply breaks the OpenAPI description" in github.traffic.violations.pop()


def test_graphql_reads_a_busy_pull_request(github, graphql):
    repo = github.repo()
    repo.add_team("core", ["carol"])
    repo.protect("main", approvals=1)
    repo.protect("main", checks=["test"], approvals=1, ruleset=True)
    pull = repo.open(fork=True)
    pull.review_thread()
    pull.force_push({"GUIDE.md": Renamed("README.md")})
    repo.commit({"later": "1\n"})
    pull.add_label("bug", by=github.bot_login)
    pull.assign("bob")
    pull.comment("Hello", by=github.bot_login)
    pull.review("bob")
    pull.request_review(teams=["core"])
    for conclusion in ("cancelled", None, "success"):
        pull.check("test", conclusion)
    pull.status("lint")
    pull.deployment("staging")
    pull.sign()
    data = graphql(EVERYTHING, head=pull.head)["data"]
    facts = data["repository"]["pullRequest"]
    [comment], [tip] = facts["comments"]["nodes"], facts["commits"]["nodes"]
    assert (data["viewer"]["login"], comment["author"]["login"]) == ("pullwright[bot]", "pullwright")
    assert (facts["mergeable"], facts["reviewDecision"]) == ("MERGEABLE", "APPROVED")
    assert facts["baseRef"]["compare"] == {"behindBy": 1, "headTarget": {"oid": pull.head}}
    assert facts["files"]["nodes"] == [{"path": "GUIDE.md", "changeType": "RENAMED", "additions": 0, "deletions": 0}]
    assert len(facts["timelineItems"]["nodes"]) == 3
    checks = tip["commit"]["statusCheckRollup"]["contexts"]["nodes"]
    assert [each.get("conclusion") or each["state"] for each in checks] == ["CANCELLED", "SUCCESS", "SUCCESS"]


def test_lists_page_and_are_cut_off(github, rest, read):
    github.repo().open({f"{number:04}": "" for number in range(3001)})
    paths, after = [], ""
    for _ in range(30):
        page = read(f"files(first: 100 {after}) {{ nodes {{ path }} pageInfo {{ hasNextPage endCursor }} }}")["files"]
        paths += [each["path"] for each in page["nodes"]]
        after = f'after: "{page["pageInfo"]["endCursor"]}"'
    assert (len(set(paths)), page["pageInfo"]["hasNextPage"], read("changedFiles")) == (
        3000,
        False,
        {"changedFiles": 3001},
    )
    assert rest.get("/pulls/1/files?per_page=500").links["last"]["url"].endswith("page=30")


def test_mergeability_can_be_held(github, rest, read):
    repo = github.repo()
    pull = repo.open({"a": "1\n"})
    repo.commit({"a": "2\n"})
    pull.hold_mergeability(reads=2)
    assert rest.get("/pulls/1").json()["mergeable"] is None
    assert [read("mergeable")["mergeable"] for _ in range(2)] == ["UNKNOWN", "CONFLICTING"]


def test_quirks_of_writes(github, rest):
    repo = github.repo()
    repo.add_label("Bug")
    repo.add_user("bob")
    pull = repo.open()
    rest.post("/issues/1/labels", json={"labels": ["bug", "new"]})
    assert rest.post("/issues/1/assignees", json={"assignees": ["bob", "stranger"]}).status_code == 201
    assert (pull.labels(), pull.assignees()) == ({"Bug", "new"}, {"bob"})
    assert rest.post("/issues/1/labels", json={"labels": ["x" * 51]}).status_code == 422
    assert rest.delete("/issues/1/labels/absent").status_code == 404
    assert rest.post("/issues/1/comments", json={"body": "x" * 65537}).status_code == 422
    run = {"name": "Summary", "head_sha": pull.head, "output": {"title": "Title", "summary": "Text"}}
    personal = {"Authorization": f"Bearer {github.token_of('bob')}"}
    assert rest.post("/check-runs", json=run, headers=personal).status_code == 403
    rest.patch(f"/check-runs/{rest.post('/check-runs', json=run).json()['id']}", json={"conclusion": "success"})
    assert [(each.app, each.status, each.summary) for each in pull.check_runs()] == [
        ("pullwright", "completed", "Text")
    ]


def test_merging_and_updating(github, rest, read, graphql):
    repo = github.repo({"CODEOWNERS": "/docs/ @carol\n"})
    repo.protect("main", strict=True, code_owners=True)
    repo.add_user("carol")
    pull = repo.open({"docs/a": "1\n"})
    stale, base = pull.head, repo.commit({"b": "1\n"})
    update = {"pullRequestId": read("id")["id"], "updateMethod": "REBASE"}
    assert graphql(UPDATE, input=update | {"expectedHeadOid": base})["errors"][0]["type"] == "UNPROCESSABLE"
    assert "not up to date" in rest.put("/pulls/1/merge").json()["message"]
    graphql(UPDATE, input=update | {"expectedHeadOid": stale})
    assert repo.git("log", "-1", "--format=%P %an", pull.head) == f"{base} alice"
    assert rest.put("/pulls/1/merge", json={"sha": stale}).status_code == 409
    assert rest.put("/pulls/1/merge", json={"sha": pull.head}).status_code == 405
    pull.review("carol")
    rest.put("/pulls/1/merge", json={"merge_method": "squash", "commit_title": "Title", "commit_message": "Body"})
    assert repo.git("log", "--format=%B", f"{base}..main").strip() == "Title\n\nBody"
    assert [each.is_write for each in github.traffic.requests[:2]] == [False, True]


def test_the_other_operations_fit_the_description(github, rest):
    repo = github.repo({".github/workflows/ci.yml": "on: workflow_dispatch\n", "old": "kept\n"})
    repo.protect("release/*", checks=["ci"], approvals=1, ruleset=True)
    repo.branch("release/1")
    pull = repo.open({"a": "1\n", "new": Renamed("old")}, head="topic/a")
    thread, comment = pull.review_thread(), pull.comment("Hello")
    files = rest.get("/pulls/1/files").json()
    assert (files[0]["patch"], files[1]["previous_filename"]) == ("@@ -0,0 +1 @@\n+1", "old")
    assert base64.b64decode(rest.get("/contents/a?ref=topic/a").json()["content"]) == b"1\n"
    for path in (
        "/branches /branches/release/1 /rules/branches/release/1 /git/ref/heads/topic/a /compare/main...topic/a "
        f"/contents/.github /collaborators/alice/permission /pulls?head=acme:topic/a /pulls/comments/{thread.id} "
        f"/pulls/1/commits /commits/{pull.head}/pulls {github.url}/api/v3/meta"
    ).split():
        assert rest.get(path).raise_for_status().json()
    inline = {"body": "Try this", "commit_id": pull.head, "path": "a"}
    assert rest.post("/pulls/1/comments", json=inline | {"line": 9}).status_code == 422
    rest.post("/pulls/1/comments", json=inline | {"line": 1})
    rest.post(f"/pulls/1/comments/{thread.id}/replies", json={"body": "Because"})
    rest.post(f"/pulls/comments/{thread.id}/reactions", json={"content": "eyes"})
    rest.post(f"/issues/comments/{comment.id}/reactions", json={"content": "+1"})
    rest.post("/actions/workflows/ci.yml/dispatches", json={"ref": "main", "inputs": {"a": "b"}})
    assert [each.body for each in pull.review_comments()[1:]] == ["Try this", "Because"]
    assert pull.reactions(thread) + pull.reactions(comment) == [(github.bot_login, "eyes"), (github.bot_login, "+1")]
    assert repo.dispatches() == [("ci.yml", "main", {"a": "b"})]
    assert rest.patch("/git/refs/heads/release/1", json={"sha": pull.head}).status_code == 422
    rest.patch("/git/refs/heads/main", json={"sha": pull.head})
    rest.delete("/git/refs/heads/topic/a")
    assert (pull.state(), set(repo.branches())) == ("merged", {"main", "release/1"})
