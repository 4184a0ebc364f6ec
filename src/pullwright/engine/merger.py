"""The only code that merges. Each function takes permits from `rules.merge_decision`, made on a fresh read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Protocol

from pullwright.forge.interface import Forge
from pullwright.model.effects import Merge
from pullwright.model.forge_errors import OutOfReach, RateLimited, Refused, StaleHead
from pullwright.model.history import SentMerge
from pullwright.model.permits import Permit
from pullwright.model.protection import Protection
from pullwright.model.pull import Pull


class MergeLog(Protocol):
    """Remembers the merges that we have asked one repository's forge for, and allows one at a time."""

    def lock(self, base: str) -> AbstractContextManager[None]:
        """Keeps our other merges out of a base branch, from the last read until the merge is answered.

        Raises StaleHead if the lock cannot be had soon.
        """

    def sent(self, number: int) -> SentMerge | None: ...

    def record(self, number: int, merge: SentMerge | None) -> None: ...


class MergesOfThisRun:
    """The merge log of a command, which makes one merge at a time."""

    def __init__(self) -> None:
        self._sent: dict[int, SentMerge | None] = {}

    def lock(self, base: str) -> AbstractContextManager[None]:
        return nullcontext()

    def sent(self, number: int) -> SentMerge | None:
        return self._sent.get(number)

    def record(self, number: int, merge: SentMerge | None) -> None:
        self._sent[number] = merge


class Merger:
    """Writes to the base branches of one repository."""

    def __init__(self, account: Callable[[str | None], Forge], log: MergeLog, clock: Callable[[], float]) -> None:
        self._account = account
        self._log = log
        self._clock = clock

    def merge(self, merge: Merge, pull: Pull) -> None:
        """Merges one pull request."""
        permit = merge.permit
        if (permit.number, permit.head_sha, permit.base, permit.base_sha) != (
            pull.number,
            pull.head_sha,
            pull.base,
            pull.base_sha,
        ):
            raise AssertionError("the permit is not for the pull request as it was last read")
        with self._recorded([permit]):
            self._account(merge.as_login).merge(pull, merge.method, merge.title, merge.body)

    def land_build(self, merge: Merge, draft: Pull, permits: Sequence[Permit]) -> None:
        """Lands a queue's draft, with a permit for each of its pull requests, only on the tip that they name."""
        ((base, tip),) = {(permit.base, permit.base_sha) for permit in permits}
        forge = self._account(merge.as_login)
        draft = replace(draft, base=base, base_sha=tip)
        with self._recorded(permits):
            try:
                with forge.rewriting({f"branch-{base}": tip, f"queue-{base}": draft.head_sha}) as rewriter:
                    commit = draft.head_sha
                    if merge.method != "fast-forward":
                        commit = forge.signed_for_base(draft, rewriter.merge(tip, commit, merge.title or "Merge"))
                    forge.clone.push(draft.repository, base, commit, tip)
            except Refused:
                # Branch protection allows no push. It then allows no force push either, which is what the lease is for.
                if forge.branch_tip(base) != tip:
                    raise StaleHead(f"{base} has moved") from None
                try:
                    forge.merge(draft, merge.method, merge.title, merge.body)
                except Refused as refusal:
                    raise _naming_the_bypass(refusal, draft) from None

    @contextmanager
    def _recorded(self, permits: Sequence[Permit]) -> Iterator[None]:
        """Records a merge before it is sent, so that a crash cannot hide it.

        The record is taken back if the forge merged nothing.
        """
        for permit in permits:
            self._log.record(permit.number, SentMerge(permit.head_sha, permit.base, self._clock()))
        try:
            yield
        except (Refused, StaleHead, RateLimited, OutOfReach):
            for permit in permits:
                self._log.record(permit.number, None)
            raise


def _naming_the_bypass(refusal: Refused, draft: Pull) -> Refused:
    """Adds the likely cause to the refusal of a queue's draft, if the branch asks for reviews."""
    protection = draft.protection
    if not (isinstance(protection, Protection) and (protection.approvals or protection.code_owners)):
        return refusal
    return Refused(
        f"{str(refusal).rstrip('.')}. The queue's draft has no approvals, so the account that merges needs a bypass of"
        " the rule that requires them. Give it one, or set `merge_method` to `merge`, `squash` or `rebase`",
        refusal.status,
    )
