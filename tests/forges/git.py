"""Git plumbing on a forge's bare repository, unaffected by the machine's git configuration."""

import os
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime

NO_COMMIT = "0" * 40


@dataclass(frozen=True)
class Renamed:
    """As a value in `files`: this path was `old` before. Its content stays unless one is given."""

    old: str
    content: str | bytes | None = None


@dataclass(frozen=True)
class Person:
    name: str
    email: str
    time: int

    @classmethod
    def of(cls, login, when: datetime | None = None):
        return cls(login, f"{login}@example.com", int(when.timestamp() if when else time.time()))

    def __str__(self):
        return f"{self.name} <{self.email}> {self.time} +0000"


@dataclass(frozen=True)
class Commit:
    oid: str
    tree: str
    parents: list
    author: Person
    committer: Person
    message: str


class Git:
    def __init__(self, path, run_as=()):
        self.path = path
        self._run_as = run_as

    def call(self, *args, stdin=b"", env=None, check=True):
        clean = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        command = [*self._run_as, "git", f"--git-dir={self.path}", "-c", "gc.auto=0", *args]
        done = subprocess.run(command, input=stdin, capture_output=True, env=clean | (env or {}), cwd="/")
        if check and done.returncode:
            raise RuntimeError(f"git {' '.join(args)}: {done.stderr.decode(errors='replace')}")
        return done

    def text(self, *args, **options):
        return self.call(*args, **options).stdout.decode(errors="replace").removesuffix("\n")

    def resolve(self, revision):
        return self.text("rev-parse", "--verify", "--quiet", "--end-of-options", revision, check=False) or None

    def read(self, revision):
        """The id, type and content of an object, or None."""
        header, _, content = self.call("cat-file", "--batch", stdin=f"{revision}\n".encode()).stdout.partition(b"\n")
        return None if header.endswith((b" missing", b" ambiguous")) else (*header.decode().split()[:2], content[:-1])

    def branches(self):
        listing = self.text("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(line.split(" ") for line in listing.splitlines())

    def set_ref(self, ref, oid):
        """None deletes the ref."""
        self.text("update-ref", ref, oid or NO_COMMIT)

    def merge_base(self, one, other):
        return self.text("merge-base", one, other, check=False) or None

    def contains(self, descendant, ancestor):
        return self.merge_base(descendant, ancestor) == ancestor

    def count(self, old, new):
        return int(self.text("rev-list", "--count", f"{old}..{new}"))

    def log(self, *revisions):
        """Oldest first."""
        layout = "--format=%H%n%T%n%P%n%an%n%ae%n%at%n%cn%n%ce%n%ct%n%B"
        records = self.text("log", "-z", "--reverse", "--topo-order", layout, *revisions, "--").split("\0")[:-1]
        return [_parse_commit(*record.split("\n", 9)) for record in records]

    def merge_tree(self, ours, theirs):
        """The merged tree, and whether it is free of conflicts."""
        done = self.call("merge-tree", "--write-tree", ours, theirs, check=False)
        return done.stdout.decode(errors="replace").partition("\n")[0], done.returncode == 0

    def commit(self, parents, message, author, *, committer=None, tree=None, files=None):
        """Writes `files` over `tree` (by default the first parent's) as a commit that is on no branch."""
        script = [f"commit refs/scratch\nmark :1\nauthor {author}\ncommitter {committer or author}\n".encode()]
        script.append(_data(message.rstrip("\n") + "\n"))
        script += [f"{'merge' if index else 'from'} {oid}\n".encode() for index, oid in enumerate(parents)]
        if tree:
            script.append(f'M 040000 {tree} ""\n'.encode())
        script += [_change(path, content) for path, content in (files or {}).items()]
        script.append(f"\nget-mark :1\nreset refs/scratch\nfrom {NO_COMMIT}\n".encode())
        return self.text("fast-import", "--quiet", stdin=b"".join(script))


def _parse_commit(oid, tree, parents, *rest):
    author, committer = (Person(name, email, int(when)) for name, email, when in (rest[:3], rest[3:6]))
    return Commit(oid, tree, parents.split(), author, committer, rest[6].rstrip("\n"))


def _change(path, content):
    if content is None:
        return f"D {_quoted(path)}\n".encode()
    if isinstance(content, Renamed):
        rename = f"R {_quoted(content.old)} {_quoted(path)}\n".encode()
        return rename if content.content is None else rename + _change(path, content.content)
    return f"M 100644 inline {_quoted(path)}\n".encode() + _data(content)


def _quoted(path):
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _data(content):
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(raw), raw)
