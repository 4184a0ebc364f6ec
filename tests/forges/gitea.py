"""The driver on Gitea."""

import contextlib
import itertools
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

from .driver import MAINTAINER, Forge, Pull, Refused, Repo
from .gitea_server import wait_until
from .records import Comment

DRAFT = "WIP: "
REVIEW_EVENTS = {"APPROVED": "APPROVED", "CHANGES_REQUESTED": "REQUEST_CHANGES", "COMMENTED": "COMMENT"}
STYLES = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}
_organisations = (f"acme{number}" for number in itertools.count(1))


class GiteaPull(Pull):
    review_events, line_field, status_field = REVIEW_EVENTS, "new_position", "status"

    def settle(self):
        def settled():
            data, storage = self.data(), self.repo.storage
            if data["state"] != "open":
                return True
            if storage.resolve(f"refs/pull/{self.number}/head") != data["head"]["sha"]:
                return False
            # Gitea's `false` may mean "still checking", so git has to say what to wait for.
            _, clean = storage.merge_tree(f"refs/heads/{data['base']['ref']}", data["head"]["sha"])
            return data["mergeable"] == (clean and not data["draft"])

        # Gitea drops a check that is asked for while one runs, and keeps the stale answer until the next push.
        with contextlib.suppress(TimeoutError):
            return wait_until(lambda: settled() and settled(), f"Gitea to check {self}", seconds=15)
        base = f"refs/heads/{self.data()['base']['ref']}"
        tip = self.repo.storage.resolve(base)
        self.repo.forge.server.announce_push(self.repo.full_name, base, tip, tip, MAINTAINER)
        return wait_until(lambda: settled() and settled(), f"Gitea to check {self}")

    def merge(self, method="merge", by=MAINTAINER):
        def merged():
            self.settle()
            try:
                self.repo.api("POST", f"{self._path}/merge", {"Do": method}, self.repo.writer(by))
            except Refused as refusal:
                if "try again later" not in str(refusal) or not self._merges_cleanly():
                    raise
                return False
            return True

        wait_until(merged, f"Gitea to merge {self}")
        return self.details().merge_commit

    def _merges_cleanly(self):
        return self.repo.storage.merge_tree(f"refs/heads/{self.details().base}", self.head)[1]

    def add_label(self, name, by=MAINTAINER):
        if name not in self.repo.labels():
            self.repo.add_label(name)
        self.repo.api("POST", f"{self._issue}/labels", {"labels": [name]}, self.repo.writer(by))

    def remove_label(self, name, by=MAINTAINER):
        ids = {label["name"]: label["id"] for label in self.data()["labels"]}
        self.repo.api("DELETE", f"{self._issue}/labels/{ids[name]}", by=self.repo.writer(by))

    def assign(self, login, by=MAINTAINER):
        self._set_assignees(self.assignees() | {self.repo.writer(login)}, by)

    def unassign(self, login, by=MAINTAINER):
        self._set_assignees(self.assignees() - {login}, by)

    def _set_assignees(self, logins, by):
        self.repo.api("PATCH", self._issue, {"assignees": sorted(logins)}, self.repo.writer(by))

    def _set_milestone(self, title):
        known = {milestone["title"]: milestone for milestone in self.repo.pages("/milestones")}
        milestone = known.get(title) or self.repo.api("POST", "/milestones", {"title": title})
        self.repo.api("PATCH", self._issue, {"milestone": milestone["id"]})

    def _set_draft(self, draft):
        self.edit(title=DRAFT * draft + self.details().title.removeprefix(DRAFT))

    def dismiss(self, review, by=MAINTAINER):
        self.repo.api("POST", f"{self._path}/reviews/{review.id}/dismissals", {"message": "Dismissed."}, by)

    def resolve(self, comment):
        form = {"origin": "timeline", "action": "Resolve", "comment_id": comment.id}
        self.repo.forge.server.submit_form(f"/{self.repo.full_name}/issues/resolve_conversation", form)

    def comments(self):
        return [Comment.of(row) for row in self.repo.api("GET", f"{self._issue}/comments")]

    def _review_rows(self):
        return sorted(self.repo.pages(f"{self._path}/reviews"), key=lambda row: row["id"])

    def _review_state(self, data):
        states = {event: state for state, event in REVIEW_EVENTS.items()}
        return "DISMISSED" if data["dismissed"] else states.get(data["state"], data["state"])

    def reviews(self):
        return [self._review(row) for row in self._review_rows() if row["state"] != "REQUEST_REVIEW"]

    def review_comment_rows(self):
        paths = [f"{self._path}/reviews/{row['id']}/comments" for row in self._review_rows() if row["comments_count"]]
        return sorted((row for path in paths for row in self.repo.api("GET", path)), key=lambda row: row["id"])

    def requested_reviewers(self):
        """Logins, and teams as "@slug". Gitea's own list keeps people who have reviewed since."""
        newest = {
            row["user"]["login"] if row["user"] else f"@{row['team']['name']}": row["state"]
            for row in self._review_rows()
        }
        return {reviewer for reviewer, state in newest.items() if state == "REQUEST_REVIEW"}

    def check_runs(self, oid=None):
        return []

    def reactions(self, comment):
        rows = self.repo.api("GET", f"/issues/comments/{comment.id}/reactions") or []
        return [(row["user"]["login"], row["content"]) for row in rows]


class GiteaRepo(Repo):
    pull_class = GiteaPull

    def __init__(self, forge, data):
        super().__init__(forge, data["full_name"], forge.server.storage(data["full_name"]), data["default_branch"])
        self._upstream = self

    def move(self, branch, oid, by):
        ref, old = f"refs/heads/{branch}", self.branches().get(branch)
        pulls = self._upstream.pulls("open") if old and oid else []
        self.storage.set_ref(ref, oid)
        self.forge.server.announce_push(self.full_name, ref, old, oid, by)
        for pull in pulls:
            if (pull.head_repo, pull.branch) == (self, branch):
                head = f"refs/pull/{pull.number}/head"
                wait_until(lambda head=head: self._upstream.storage.resolve(head) == oid, f"{head} to follow a push")

    def _rename(self, owner, name):
        if name != self.name:
            self.api("PATCH", "", {"name": name})
        if owner != self.owner:
            self.forge.api("POST", "/orgs", {"username": owner})
            self.forge.api("POST", f"/repos/{self.owner}/{name}/transfer", {"new_owner": owner})
        self.storage = self.forge.server.storage(f"{owner}/{name}")

    def delete(self):
        self.api("DELETE")

    def archive(self, archived=True):
        self.api("PATCH", "", {"archived": archived})

    def allow_merges(self, merge=True, squash=True, rebase=True):
        allowed = {"merge": merge, "squash": squash, "rebase": rebase}
        self.allow_styles(*(style for style in allowed if allowed[style]))

    def allow_styles(self, *styles, default="merge"):
        """Allows only these of `STYLES`. Gitea accepts a default that is not one of them."""
        settings = {field: style in styles for style, field in STYLES.items()} | {"default_merge_style": default}
        self.api("PATCH", "", settings | {"has_pull_requests": True})  # without which Gitea ignores the rest

    def set_protection(self, **settings):
        """Replaces the default branch's rule with one that has these fields of Gitea's API."""
        with contextlib.suppress(Refused):
            self.api("DELETE", f"/branch_protections/{self.default_branch}")
        self.api("POST", "/branch_protections", {"rule_name": self.default_branch, **settings})

    def add_exclusive_labels(self, *names):
        for name in names:
            self.api("POST", "/labels", {"name": name, "color": "ededed", "exclusive": True})

    def open_by_push(self, author="carol", commits=2):
        """Opens a pull request as AGit does, with a push to `refs/for/`. That takes Gitea's own git hooks."""
        self.forge.server.restore_hooks(self.full_name)
        url = self.clone_url.replace("://", f"://{author}:{self.forge.token_of(author)}@")
        with tempfile.TemporaryDirectory() as folder:
            git = ["git", "-C", folder, "-c", f"user.name={author}", "-c", f"user.email={author}@example.com"]
            subprocess.run([*git, "clone", "--quiet", url, "."], check=True)
            for number in range(commits):
                Path(folder, f"pushed-{number}.txt").write_text("pushed\n")
                subprocess.run([*git, "add", "."], check=True)
                subprocess.run([*git, "commit", "--quiet", "--message", f"Push {number}"], check=True)
            target = f"HEAD:refs/for/{self.default_branch}/topic"
            subprocess.run([*git, "push", "--quiet", "origin", target], check=True, capture_output=True)
        self.forge.server.shorten_hooks(self.full_name)
        return self.pulls()[-1]

    def protect(self, branch=None, checks=(), approvals=0, strict=False, code_owners=False, dismiss_stale=False):
        rule = {
            "rule_name": branch or self.default_branch,
            "enable_status_check": bool(checks),
            "status_check_contexts": list(checks),
            "required_approvals": approvals,
            "block_on_rejected_reviews": bool(approvals),
            "block_on_outdated_branch": strict,
            "block_on_official_review_requests": code_owners,
            "dismiss_stale_approvals": dismiss_stale,
        }
        self.api("POST", "/branch_protections", rule)

    def _add_user(self, login, permission):
        self.forge.server.user_id(login)
        self.api("PUT", f"/collaborators/{login}", {"permission": permission})

    def _add_team(self, slug, members, permission):
        api, teams = self.forge.api, f"/orgs/{self.owner}/teams"
        known = {team["name"]: team for team in self.forge.pages(teams)}
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), permission)
        team = known.get(slug) or api("POST", teams, {"name": slug, "permission": permission, "units_map": units})
        api("PUT", f"/teams/{team['id']}/repos/{self.full_name}")
        for login in members:
            self.forge.server.user_id(login)
            api("PUT", f"/teams/{team['id']}/members/{login}")

    def _fork(self, login):
        # People outlive a test, so the fork's name has to be new.
        fork = GiteaRepo(self.forge, self.api("POST", "/forks", {"name": f"{self.owner}-{self.name}"}, login))
        fork._upstream = self
        return fork

    def _open(self, request, author, draft, maintainer_edit):
        data = self.api("POST", "/pulls", request | {"title": DRAFT * draft + request["title"]}, author)
        if maintainer_edit:
            self.api("PATCH", f"/pulls/{data['number']}", {"allow_maintainer_edit": True}, author)
        return data


class Gitea(Forge):
    """One test's view of the shared server: an organisation of its own."""

    kind, bot_login, page_size = "gitea", "pullwright-bot", "limit"

    def __init__(self, server):
        super().__init__()
        self.server, self.url, self.traffic = server, server.proxy.url, server.traffic
        self.api, self.token_of = server.api, server.token_of
        self.org = next(_organisations)
        self.api("POST", "/orgs", {"username": self.org})

    def _create_repo(self, name, default_branch, private):
        request = {"name": name, "default_branch": default_branch, "private": private}
        repo = GiteaRepo(self, self.api("POST", f"/orgs/{self.org}/repos", request))
        self.server.shorten_hooks(repo.full_name)
        repo.add_user(self.bot_login)
        return repo

    def is_checking(self):
        """Whether Gitea has yet to work out if some open pull request of this test can be merged."""
        query = """select 1 from pull_request join issue on issue.id = issue_id
            join repository on repository.id = base_repo_id
            where pull_request.status = 1 and not is_closed and (owner_name = ?1 or owner_name like ?1 || '-%')"""
        with contextlib.closing(sqlite3.connect(self.server.home / "data/gitea.db", timeout=20)) as database:
            return database.execute(query, [self.org]).fetchone() is not None

    def close(self):
        self.traffic.reset()
        self.server.proxy.clock = time.time
        self.server.proxy.hang_up()
