"""The payloads that a CI job finds in its event file, built from the forge's own REST objects."""


def of_repo(repo, name, branch=None, by="maintainer"):
    if name == "schedule":
        return _envelope(repo, by, schedule="0 * * * *")
    if name != "push":
        raise ValueError(f"no payload for the event {name!r}")
    branch = branch or repo.default_branch
    [commit] = repo.storage.log("-1", f"refs/heads/{branch}")
    head = {"id": commit.oid, "message": commit.message}
    before = commit.parents[0] if commit.parents else "0" * 40
    fields = {"ref": f"refs/heads/{branch}", "before": before, "after": commit.oid}
    return _envelope(repo, by, **fields, head_commit=head, commits=[head])


def of_pull(pull, name, action=None, comment=None, by=None):
    """Events about a comment take the newest unless `comment` is given."""
    repo, data = pull.repo, pull.data()
    sender, head = by or pull.author, data["head"]["sha"]
    match name:
        case "pull_request" | "pull_request_target":
            if action == "synchronize" and repo.forge.kind == "gitea":
                action = "synchronized"
            return _envelope(repo, sender, action=action or "opened", number=pull.number, pull_request=data)
        case "pull_request_review":
            review = repo.api("GET", f"/pulls/{pull.number}/reviews/{pull.reviews()[-1].id}")
            return _envelope(repo, review["user"]["login"], action="submitted", pull_request=data, review=review)
        case "issue_comment":
            comment = comment or pull.comments()[-1]
            fields = {"issue": _issue(data), "comment": repo.api("GET", f"/issues/comments/{comment.id}")}
            return _envelope(repo, by or comment.author, action=action or "created", **fields)
        case "pull_request_review_comment":
            comment = comment or pull.review_comments()[-1]
            [row] = [row for row in pull.review_comment_rows() if row["id"] == comment.id]
            return _envelope(repo, by or comment.author, action=action or "created", pull_request=data, comment=row)
        case "status":
            context, status = list(pull.statuses().items())[-1]
            branches = [{"name": name, "commit": {"sha": oid}} for name, oid in repo.branches().items() if oid == head]
            return _envelope(repo, sender, sha=head, context=context, state=status.state, branches=branches)
        case "workflow_run" | "check_run" | "check_suite":
            # For a fork, the list of pull requests is empty [spec].
            ends = {end: {"ref": data[end]["ref"], "sha": data[end]["sha"]} for end in ("head", "base")}
            pulls = [{"id": data["id"], "number": pull.number, **ends}] if pull.head_repo is repo else []
            run = {"name": "CI", "status": "completed", "conclusion": "success", "event": "pull_request"}
            run |= {"head_sha": head, "head_branch": pull.branch, "head_repository": data["head"]["repo"]}
            return _envelope(repo, sender, action=action or "completed", **{name: run | {"pull_requests": pulls}})
    return of_repo(repo, name)


def relayed(pull, **fields):
    """The event with which the end of the relay starts the Action. `fields` replace those of its `workflow_run`."""
    event = of_pull(pull, "workflow_run")
    run = {"name": "Pullwright relay", "path": ".github/workflows/pullwright-relay.yml", "display_title": "A change"}
    return event | {"workflow_run": event["workflow_run"] | run | fields}


def _issue(pull):
    shared = ("id", "number", "title", "body", "state", "user", "labels", "assignees", "html_url")
    return {key: pull[key] for key in shared} | {"pull_request": {"url": pull["url"], "html_url": pull["html_url"]}}


def _envelope(repo, sender, /, **fields):
    return fields | {"repository": repo.api("GET"), "sender": repo.forge.api("GET", f"/users/{sender}", by=sender)}
