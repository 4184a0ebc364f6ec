"""Says which of the forge's settings stands in the queue's way, before a build starts or once a write is refused."""

from pullwright.forge.bypass import KnowsBypasses
from pullwright.model.forge_errors import Refused
from pullwright.model.text import in_code
from pullwright.queue.effects import Compose, Publish, UpdateInPlace, Work
from pullwright.queue.settings import lands_branch
from pullwright.queue.state import QueueState
from pullwright.server.merge_queue.reader import QueueReader

_GITHUB_RULE_CODES = ("GH006", "GH013")
"""The codes with which GitHub refuses a push, for classic protection and for a ruleset."""


def check_bypass(effect: Compose, reader: QueueReader, state: QueueState) -> None:
    """Raises Refused if the build's own commit is to land, and is known to lack the approvals for that."""
    method = state.settings.queues[effect.queue].merge_method
    forge = reader.forge
    needs_approvals = any(state.entries[head.number].pull.needs_approvals for head in effect.pulls)
    if not (lands_branch(method) and needs_approvals and isinstance(forge, KnowsBypasses)):
        return
    # Another account's bypass shows only when it merges.
    is_our_account = reader.engine.rules().ruleset.queues[effect.queue].merge_bot_account is None
    if is_our_account and (advice := forge.missing_bypass(reader.base)):
        raise Refused(
            f"{in_code(reader.base)} requires approvals, and `{method}` lands the queue's draft, which has none."
            f" {advice} Or set `merge_method` to `merge`, `squash` or `rebase`"
        )


def with_advice(refusal: str, effect: Work, state: QueueState, must_be_up_to_date: bool) -> str:
    """Returns the reason for a refused effect, with the settings that would avoid it if a branch's rule caused it."""
    if isinstance(effect, Publish) and any(code in refusal for code in _GITHUB_RULE_CODES):
        pattern = in_code(f"{state.settings.queues[effect.queue].branch_prefix}*")
        return (
            f"{refusal.rstrip('.')}. The queue has to create and delete the branches {pattern}. Exclude them from that"
            " rule, add Pullwright's account to its bypass list, or change `queue_branch_prefix`"
        )
    if isinstance(effect, UpdateInPlace) and must_be_up_to_date:
        return (
            f"{refusal.rstrip('.')}. The base takes only pull requests that are up to date, so its author has to update"
            " it. A queue with `merge_method: merge-batch` needs no update"
        )
    return refusal
