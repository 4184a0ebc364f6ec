"""A cached bare, partial clone of a repository on a forge. Nothing is ever checked out in it."""

import base64
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import quote

from pullwright.forge.address import Address
from pullwright.forge.errors import ForgeDown, Overtaken, Refused
from pullwright.forge.git import Git, GitError
from pullwright.model.errors import PullwrightError


def data_directory() -> Path:
    if given := os.environ.get("PULLWRIGHT_DATA_DIR"):
        return Path(given).absolute()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "pullwright"


def settings_as_variables(settings: Mapping[str, str]) -> dict[str, str]:
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables


class Clone:
    def __init__(self, address: Address, token: Callable[[], str]) -> None:
        self._address, self._token = address, token
        self._path = data_directory() / "git" / quote(address.site, safe="") / f"{address.full_name.casefold()}.git"

    def git(self, settings: Mapping[str, str] | None = None) -> Git:
        """The token travels in the environment: never in an argument, a URL or a file."""
        if not self._path.exists():
            self._create()
        credentials = base64.b64encode(f"x-access-token:{self._token()}".encode()).decode()
        variables = settings_as_variables(
            {
                f"http.{self._address.site}/.extraHeader": f"Authorization: Basic {credentials}",
                "http.followRedirects": "false",
                "http.lowSpeedLimit": "1",
                "http.lowSpeedTime": "120",
                "credential.helper": "",
                "commit.gpgSign": "false",
                "push.gpgSign": "false",
                "i18n.commitEncoding": "UTF-8",
                "gc.autoDetach": "false",
                **(settings or {}),
            }
        )
        # The user's own settings could change a merge, or rewrite the URL and push with their SSH key.
        isolation = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": ""}
        return Git(self._path, {**variables, **isolation, "GIT_DIR": str(self._path)})

    def _create(self) -> None:
        """Made aside and renamed, so that neither a crash nor a second process can leave half of one."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=self._path.parent))
        git = Git(draft, {"GIT_DIR": str(draft)})
        git("init", "-q", "--bare", "--template=")
        version = tuple(int(part) for part in git("version").split()[2].split(".")[:2])
        if version < (2, 38):
            shutil.rmtree(draft)
            raise PullwrightError("This needs git 2.38 or newer, for `git merge-tree --write-tree`.")
        for key, value in (
            ("url", f"{self._address.url}.git"),
            ("promisor", "true"),
            ("partialCloneFilter", "blob:none"),
        ):
            git("config", f"remote.origin.{key}", value)
        try:
            draft.rename(self._path)
        except OSError:
            shutil.rmtree(draft)  # another process was quicker

    def fetch(self, commits: Mapping[str, str]) -> None:
        """Brings commits by id. Each is kept under its name, which is what makes the next fetch a small one."""
        git = self.git()
        options = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--filter=blob:none")
        try:
            git("fetch", *options, "--end-of-options", "origin", *dict.fromkeys(commits.values()))
        except GitError as error:
            raise self.explain(error) from None
        updates = "".join(f"update refs/kept/{quote(name, safe='')} {commit}\n" for name, commit in commits.items())
        git.attempt("update-ref", "--stdin", stdin=updates.encode())  # a clash with another process loses nothing

    def push(self, repository: str, branch: str, commit: str | None, expected: str | None) -> None:
        """Moves a branch only if it is at `expected`. None stands for a branch that does not exist."""
        ref, url = f"refs/heads/{branch}", f"{self._address.of(repository).url}.git"
        arguments = ("--porcelain", "--no-verify", f"--force-with-lease={ref}:{expected or ''}", "--end-of-options")
        status, output, errors = self.git().attempt("push", *arguments, url, f"{commit or ''}:{ref}")
        report = output.decode(errors="replace") + errors
        if status and any(sign in report for sign in ("stale info", "but expected", "already exists", "incorrect old")):
            raise Overtaken(f"{branch} has moved")
        if status:
            said = [line[7:].strip() for line in errors.splitlines() if line.startswith("remote:") and line[7:].strip()]
            if "remote rejected" in report:
                raise Refused(" ".join(said or [report.partition("remote rejected]")[2].partition("\n")[0]])[:400])
            raise self.explain(GitError("push", errors))

    @staticmethod
    def explain(error: GitError) -> Refused | ForgeDown:
        if any(sign in error.output for sign in ("error: 403", "Authentication failed", "could not read Username")):
            return Refused("the token may not use this repository with git", 403)
        if any(sign in error.output for sign in ("not found", "not our ref")):
            return Refused("the repository or the commit no longer exists", 404)
        return ForgeDown(str(error))
