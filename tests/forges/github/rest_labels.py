"""REST: deleting one of a repository's labels."""

from .model import found
from .rest import REPO, route


@route("DELETE", REPO + "/labels/{name}", "write", 204)
def delete_label(call):
    label = found(call.repo.labels.pop(call.path["name"].lower(), None))
    for pull in call.repo.pulls.values():
        if label in pull.labels:
            pull.labels.remove(label)
