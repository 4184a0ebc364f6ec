"""Who our commits are from, and the operator's key that signs them."""

import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pullwright.model.errors import PullwrightError
from pullwright.model.pull import Person

KEY_VARIABLE = "PULLWRIGHT_SIGNING_KEY_FILE"
COMMITTER_VARIABLE = "PULLWRIGHT_COMMITTER"

_NAME_AND_ADDRESS = re.compile(r"([^<>\x00-\x1f]*\w[^<>\x00-\x1f]*?) *<([^<>@\s]+@[^<>@\s]+)>")
_FORM = "as in `Release Bot <bot@example.com>`"


@dataclass(frozen=True, slots=True)
class Committer(Person):
    """The name and address with which we commit."""

    key_file: Path | None = None
    """The private SSH key that signs each commit, if the operator has given one."""
    author: Person | None = None
    """The author of a commit that copies no other, if that is not the committer."""


def configured_committer() -> Committer | None:
    """Returns the committer that the environment names, if any. Raises PullwrightError if its key cannot sign."""
    return _checked(os.environ.get(COMMITTER_VARIABLE, "").strip(), os.environ.get(KEY_VARIABLE, "").strip())


@cache
def _checked(committer: str, key_file: str) -> Committer | None:
    if not committer and not key_file:
        return None
    if not committer:
        raise PullwrightError(
            f"{KEY_VARIABLE} needs {COMMITTER_VARIABLE} too, since the forge looks the key up by the committer's"
            f" address. Give a name and a verified address of the key's account, {_FORM}."
        )
    if not (match := _NAME_AND_ADDRESS.fullmatch(committer)):
        raise PullwrightError(f"{COMMITTER_VARIABLE} must be a name and an email address, {_FORM}.")
    path = Path(key_file).absolute() if key_file else None
    # No message shows the variable's value, which may be the key itself by mistake.
    if path and (problem := _problem_with(path)):
        raise PullwrightError(f"The key in {KEY_VARIABLE} cannot sign commits: {problem}.")
    return Committer(match[1], match[2], path)


def _problem_with(key_file: Path) -> str | None:
    """Returns why a file cannot sign with nobody present, and what to change. None if it can."""
    if "PRIVATE KEY" in str(key_file):
        return "the variable holds the key itself. Save the key in a file, and give that file's path"
    try:
        if not key_file.is_file():
            return "there is no such file. Give the path of a private SSH key"
        key_file.open("rb").close()
    except OSError as error:
        return f"the file cannot be read ({error.strerror}). Check its path and its owner"
    # It prints the public key, and the empty passphrase keeps it from asking for one.
    command = ["ssh-keygen", "-y", "-P", "", "-f", str(key_file)]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        return "ssh-keygen is not installed, or not on PATH. Install OpenSSH's client"
    if done.stdout.startswith(b"sk-"):
        return "it needs a hardware token. Make a key with `ssh-keygen -t ed25519`"
    if done.returncode == 0:
        return None
    if b"bad permissions" in done.stderr:
        return "other users may read the file, so OpenSSH refuses it. Run `chmod 600` on it"
    if b"passphrase" in done.stderr:
        return "it has a passphrase. Remove that with `ssh-keygen -p -f FILE`"
    return "the file is not a private SSH key. Give the one without `.pub`, whole and with its last line break"
