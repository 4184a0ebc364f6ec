"""The trial shows whether commits get signed."""

import json

import pytest

from pullwright.trial import runner
from tests.forges.driver import MAINTAINER
from tests.signing.scenes import new_key, register_on_gitea, registered_key, signing_with
from tests.trial.support import state_of, steps_of


@pytest.fixture(autouse=True)
def only_the_steps_up_to_signing(monkeypatch):
    monkeypatch.setattr(runner, "STEPS", [step for step in runner.STEPS if step.name in ("push", "signing")])


def test_a_key_holds_only_if_the_forge_knows_it(forge):
    repo = forge.repo()
    before = state_of(repo)
    if forge.kind == "github":
        known = registered_key(forge)
    else:
        register_on_gitea(forge, key := new_key())
        known = signing_with(key, MAINTAINER)
    assert steps_of(repo, status=0, env=known)["signing"]["result"] == "held"

    unknown = known | {"PULLWRIGHT_SIGNING_KEY_FILE": str(new_key("other"))}
    step = steps_of(repo, status=1, env=unknown)["signing"]
    assert step["cause"].startswith("The forge does not verify the commit's signature")
    assert step["change"].startswith("Add the key")
    assert state_of(repo) == before


def test_a_personal_token_without_a_key_skips_it(github):
    github.sign_in("classic")
    step = steps_of(github.repo(), status=0)["signing"]
    assert (step["result"], "PULLWRIGHT_SIGNING_KEY_FILE" in step["change"]) == ("skipped", True)


def test_a_server_that_signs_nothing_is_a_limit_with_its_remedy(github):
    def leave_unsigned(request, proceed):
        reply = proceed()
        if request.method == "POST" and request.path.endswith("/git/commits"):
            commit = json.loads(reply.body)
            commit["verification"] |= {"verified": False, "reason": "unsigned"}
            reply.body = json.dumps(commit).encode()
        return reply

    github.traffic.watch(leave_unsigned)
    repo = github.repo()
    step = steps_of(repo, status=0)["signing"]
    assert step["result"] == "limited"
    assert "GitHub did not sign Pullwright's (unsigned). The operator sets PULLWRIGHT_SIGNING_KEY_FILE" in step["cause"]
    assert repo.git("for-each-ref", "refs/pullwright") == ""
