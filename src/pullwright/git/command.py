"""Runs git as a subprocess. No other module starts it."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from pullwright.model.errors import PullwrightError

# Nothing in a repository, and none of the user's settings, may run a program or change what we parse.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false", "log.showSignature=false")


class GitError(PullwrightError):
    """A git command failed. `output` holds all that it wrote to standard error."""

    def __init__(self, command: str, output: str) -> None:
        self.output = output
        lines = [line for line in output.splitlines() if line.strip()]
        cause = next((line for line in lines if line.startswith(("fatal:", "error:"))), lines[-1] if lines else "")
        super().__init__(f"git {command} failed: {cause.removeprefix('fatal: ')}")


@dataclass(frozen=True)
class Git:
    """Runs git in one directory. Calling it returns a command's output as text, or raises GitError."""

    directory: Path
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __call__(self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None) -> str:
        return self.raw(*arguments, stdin=stdin, env=env).decode(errors="replace").removesuffix("\n")

    def raw(self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None) -> bytes:
        """Runs a command and returns its output as bytes. Raises GitError if it fails."""
        status, output, errors = self.attempt(*arguments, stdin=stdin, env=env)
        if status:
            raise GitError(arguments[0], errors)
        return output

    def attempt(
        self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None
    ) -> tuple[int, bytes, str]:
        """Runs a command that may fail, and returns its exit status, output and error output."""
        process = self.start(*arguments, env=env)
        output, errors = process.communicate(stdin)
        return process.returncode, output, errors.decode(errors="replace")

    def start(
        self, *arguments: str, stdout: IO[bytes] | int = subprocess.PIPE, env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        """Starts a command without waiting for it."""
        command = ["git", "-C", str(self.directory), *(part for s in _SETTINGS for part in ("-c", s)), *arguments]
        variables = {**os.environ, "LC_ALL": "C", "GIT_FLUSH": "0", **self.environment, **(env or {})}
        try:
            return subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=stdout, stderr=subprocess.PIPE, env=variables
            )
        except FileNotFoundError:
            raise PullwrightError("git is not installed, or not on PATH.") from None
