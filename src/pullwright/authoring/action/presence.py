"""Tells cheaply whether a repository may use the Action, so that no other has its workflows parsed for that."""

from pullwright.git.repository import LocalRepository

FOLDER = ".github/workflows/"


def may_use_action(repository: LocalRepository) -> bool:
    """Whether any of GitHub's workflows mentions Pullwright."""
    paths = [path for path in repository.paths if path.startswith(FOLDER)]
    if repository.rev is None or not paths:
        return any(b"pullwright" in (repository.read(path) or b"").lower() for path in paths)
    status, _, _ = repository.git.attempt("grep", "-qiF", "pullwright", repository.commit, "--", FOLDER)
    return status == 0
