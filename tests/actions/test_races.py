"""People act while a run is under way."""

import itertools

import pytest

from tests.actions.scenes import behind, branch_subjects, files, with_release
from tests.engine.bot import repo_with, run
from tests.support import rule


def at_each_request(forge, prepare, interfere):
    """Gives each pull request after a run in which `interfere` came just before one request: the first, the second…

    Only until the run's first write to the pull request's code. Gitea reads much more, so there every third is tried.
    """
    for moment in itertools.count(0, 1 if forge.kind == "github" else 3):
        pull, seen, hit = prepare(), itertools.count(), []
        pull.settle()
        forge.traffic.reset()

        def is_moment(request, moment=moment, seen=seen, hit=hit):
            if next(seen) == moment or is_decisive(request):
                hit.append(request)
            return bool(hit)

        forge.traffic.before(is_moment, lambda pull=pull: interfere(pull))
        run(pull, status=None)
        yield pull, hit[0]
        if is_decisive(hit[0]):
            return


def is_decisive(request):
    return request.is_write and (request.is_git or request.graphql or "/merge" in request.path)


def test_a_push_at_any_moment_prevents_the_merge(forge):
    repo = repo_with(forge, rule("merge", ["check-success=ci"], merge={}))
    tip = repo.branches()["main"]

    def passing():
        pull = repo.open()
        pull.status("ci")
        return pull

    states = [pull.state() for pull, _ in at_each_request(forge, passing, lambda pull: pull.push({"late": "1\n"}))]
    assert len(states) >= 4 and set(states) == {"open"}
    assert repo.branches()["main"] == tip


def test_a_fast_forward_never_takes_in_a_late_push(forge):
    pull = repo_with(forge, rule("merge", ["check-success=ci"], merge={"method": "fast-forward"})).open()
    pull.status("ci")
    forge.traffic.before("POST .*/merge|updateRefs", lambda: pull.push({"late": "1\n"}))
    run(pull)
    assert pull.state() == "open" and "late" not in files(pull.repo, "main")


@pytest.mark.parametrize("hold", ["label", "dismissal", "draft", "failure"])
def test_a_hold_before_the_final_read_prevents_the_merge(forge, hold):
    conditions = ["label!=hold", "#approved-reviews-by>=1", "check-success=ci"]
    repo = repo_with(forge, rule("merge", conditions, merge={}))
    repo.add_user("bob")
    pull = repo.open()
    pull.status("ci")
    review = pull.review("bob")
    pull.settle()
    # The last time that each is read before the merge: in the second look.
    interfere, on_gitea, earlier_reads = {
        "label": (lambda: pull.add_label("hold"), r"GET .*/pulls/1$", 2),
        "draft": (lambda: pull.edit(draft=True), r"GET .*/pulls/1$", 2),
        "dismissal": (lambda: pull.dismiss(review), r"GET .*/reviews\?", 1),
        "failure": (lambda: pull.status("ci", "failure"), r"GET .*/statuses\?", 1),
    }[hold]
    match, earlier_reads = (on_gitea, earlier_reads) if forge.kind == "gitea" else ("mergeStateStatus", 1)
    reads = itertools.count()
    forge.traffic.before(match, lambda: next(reads) == earlier_reads and interfere(), times=None)
    run(pull)
    assert pull.state() == "open" and not any(write.path.endswith("/merge") for write in forge.traffic.writes)


def test_nothing_comes_between_the_final_read_and_the_merge(forge):
    dependency = (repo := repo_with(forge, rule("merge", [], merge={}, comment={"message": "Merging"}))).open()
    dependency.merge()
    pull = repo.open(body="Depends-On: #1")
    pull.settle()
    run(pull)
    requests = forge.traffic.requests
    before = requests[next(n for n, request in enumerate(requests) if request.path.endswith("/merge")) - 1]
    assert "mergeStateStatus" in before.graphql or before.path.endswith("/pulls/2")


def test_rules_that_change_before_the_final_read_count(forge):
    repo = repo_with(forge, rule("merge", [], merge={}, comment={"message": "Merging"}))
    pull = repo.open()
    forge.traffic.after_write(1, lambda: repo.commit({".github/mergify.yml": "pull_request_rules: []\n"}))
    run(pull)
    assert pull.state() == "open"


def test_a_push_at_any_moment_of_a_rebase_is_kept(forge):
    def prepare():
        return behind(forge, rule("rebase", [], rebase={}))

    for pull, request in at_each_request(forge, prepare, lambda pull: pull.push({"late": "1\n"}, message="Late")):
        assert branch_subjects(pull) == ["Start", "Move on", "Add a", "Add b", "Late"], request


@pytest.mark.parametrize("action", [{"rebase": {"autosquash": True}}, {"update": {}}, {"squash": {}}], ids=str)
@pytest.mark.parametrize("fork", [False, True])
def test_a_push_just_before_ours_is_kept(forge, action, fork):
    pull = behind(forge, rule("move", [], **action), fork=fork)
    forge.traffic.before(is_decisive, lambda: pull.push({"late": "1\n"}))
    run(pull)
    assert files(pull.head_repo, pull.branch) >= {"a.txt", "b.txt", "late"}
    assert sum(map(bool, map(is_decisive, forge.traffic.writes))) == 2


def test_a_push_just_before_the_branch_is_deleted_is_kept(forge):
    pull = repo_with(forge, rule("tidy", [], delete_head_branch={})).open()
    pull.close()
    forge.traffic.before(is_decisive, lambda: pull.push({"late": "1\n"}))
    run(pull)
    assert "late" in files(pull.repo, pull.branch)


def test_a_branch_that_appears_just_before_a_copy_is_pushed_is_kept(forge):
    repo = with_release(forge, rule("copy", ["base=main"], copy={"branches": ["release/1.0"]}))
    pull, name = repo.open(), "mergify/copy/release/1.0/pr-1"
    forge.traffic.before(is_decisive, lambda: repo.commit({"theirs": "1\n"}, branch=name))
    assert "somebody else has a branch" in run(pull, status=1).json["failed"][0]["error"]
    assert "theirs" in files(repo, name) and len(repo.pulls()) == 1
