"""The search for pull requests by a commit that they contain [docs: searching issues and pull requests]."""

import re

from . import changes, payloads
from .model import Violation, found
from .rest import route


@route("GET", "/search/issues")
def search_issues(call, q):
    words = re.fullmatch(r"repo:(\S+)/(\S+) is:pull-request is:open ([0-9a-f]{7,})", q)
    if words is None:
        raise Violation("the stand-in searches only for open pull requests by commit")
    repo = found(call.hub.visible_repo(words[1], words[2], call.user))
    pulls = [pull for pull in repo.pulls.values() if pull.state == "open"]
    pulls = [pull for pull in pulls if any(commit.oid.startswith(words[3]) for commit in changes.commits(pull))]
    page = pulls[: int(call.request.query.get("per_page", 30))]
    items = [payloads.issue(pull) | {"score": 1.0, "body": pull.body or ""} for pull in page]
    return {"total_count": len(pulls), "incomplete_results": False, "search_type": "lexical", "items": items}
