"""Values whose stored forms are pinned in first-release.json, which commit 4530d25 wrote for these same values."""

from dataclasses import fields

from pullwright.model import effects
from pullwright.model.protection import Protection
from pullwright.model.pull import Review
from pullwright.model.verdict import Unknown

# The first release had no permits, and they are no part of a stored form.
_PERMIT = {"permit": None} if "permit" in {field.name for field in fields(effects.Merge)} else {}
EFFECTS = {
    "rebase": effects.Rebase(autosquash=True, as_login="bot"),
    "update": effects.Update(),
    "squash": effects.Squash("It's one\n\ncommit"),
    "merge": effects.Merge("squash", "A title", None, **_PERMIT),
    "close": effects.Close(),
    "copy": effects.Copy("1.x", "mergify/bp/1.x/pr-1", ("a",), ("ana",), "conflicts", "diff3", "abc", texts=print),
    "finish": effects.FinishCopy(2, ("a",), (), "Body"),
    "approve": effects.PostReview("APPROVE", "Fine"),
    "request changes": effects.PostReview("REQUEST_CHANGES", "No"),
    "review": effects.PostReview("COMMENT", "Hm"),
    "ask": effects.RequestReviews(("ana", "bo"), ("core",)),
    "ask one": effects.RequestReviews(("ana",), ()),
    "dismiss": effects.DismissReview("ana", "Stale", 7),
    "draft": effects.SetDraft(True),
    "ready": effects.SetDraft(False),
    "delete": effects.DeleteBranch("topic"),
    "dispatch": effects.Dispatch("deploy.yml", "main", {"a": "b"}, "sent:x:1"),
}
PARTS = {
    "reviews": (Review(1, "ana", "approved", True, "abc", "It's fine"),),
    "two reviews": (Review(1, "ana", "approved", True), Review(2, "bo", "dismissed", False)),
    "protection": Protection(("ci",), True, True, 2, True, True, True),
    "unknown": Unknown("it was not read from the forge"),
    "threads": {"T1": True},
}
