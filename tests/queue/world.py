"""A model forge and CI, with a complete executor of the queue's effects.

A tree is a set of changes and a merge is their union. A change can be broken, conflict with another, or break only
together with another. The world keeps its own record of what passed, and checks each write against that.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count

from pullwright.queue import effects as do
from pullwright.queue import machine, serialization
from pullwright.queue import observations as seen
from pullwright.queue.settings import NamedQueue, QueueSettings, lands_branch
from pullwright.queue.state import QueueState, Remove, ReportStatus

MAX_RETRIES = 2


@dataclass
class Pull:
    wanted: seen.Eligible
    changes: frozenset
    is_open: bool = True
    is_merged: bool = False
    meets_conditions: bool = True
    dequeued_by: int = 0


@dataclass
class Draft:
    number: int
    commit: str
    pulls: tuple
    is_open: bool = True


@dataclass
class Commit:
    tree: frozenset
    history: frozenset = field(default_factory=frozenset)


def settings(**options):
    """Options of the one queue and of the whole, mixed."""
    own = {name: options.pop(name) for name in list(options) if name in NamedQueue.__slots__}
    if size := options.pop("batch_size", None):
        own |= {"min_batch": size, "max_batch": size}
    return QueueSettings(**{"rules": "first", "queues": {"default": NamedQueue(**own)}} | options)


def name_of(tree):
    return ",".join(sorted(tree))


class World:
    def __init__(self, queue_settings):
        self.settings, self.paused = queue_settings, None
        self.now, self.ids, self.steps = 1000.0, count(1), 0
        self.commits, self.pulls = {}, {}
        self.base = self.commit(frozenset())
        self.broken, self.bad_pairs, self.conflicts = set(), set(), set()
        self.branches, self.drafts, self.verdicts = {}, {}, {}
        self.updates, self.merges, self.merged, self.runs, self.told = {}, {}, [], [], {}
        self.reruns = Counter()
        self.green, self.composed = set(), {}
        self.following, self.is_excused, self.push_during_merge = (), True, False
        self.stored = serialization.dump(QueueState())
        self.tell(*self.read_settings(), self.read_base())

    # Content

    def commit(self, tree, *parents):
        name = f"c{next(self.ids)}"
        self.commits[name] = Commit(tree, frozenset({name}).union(*(self.commits[p].history for p in parents)))
        return name

    def tree(self, commit):
        return self.commits[commit].tree

    def has_conflict(self, tree):
        return any(pair <= tree for pair in self.conflicts)

    def is_broken(self, tree):
        return not self.broken.isdisjoint(tree) or any(pair <= tree for pair in self.bad_pairs)

    # What people and CI do. None of it reaches the queue by itself.

    def open(self, number, broken=False, breaks_with=None, conflicts_with=None, **wanted):
        change = f"{number}.{next(self.ids)}"
        if broken:
            self.broken.add(change)
        for other, pairs in ((breaks_with, self.bad_pairs), (conflicts_with, self.conflicts)):
            if other is not None:
                pairs.add(frozenset({change, *self.pulls[other].changes}))
        head = self.commit(frozenset({change}))
        self.pulls[number] = Pull(seen.Eligible(number, head, **wanted), frozenset({change}))

    def edit(self, number, **wanted):
        self.pulls[number].wanted = replace(self.pulls[number].wanted, **wanted)

    def push(self, number, broken=False):
        before = self.pulls[number]
        self.open(number, broken)
        self.pulls[number] = replace(before, changes=(new := self.pulls[number]).changes)
        self.edit(number, head=new.wanted.head)

    def push_to_base(self):
        self.base = self.commit(self.tree(self.base) | {f"direct.{next(self.ids)}"}, self.base)
        self.is_excused = True

    def merge_by_hand(self, number):
        pull = self.pulls[number]
        self.base = self.commit(self.tree(self.base) | self.tree(pull.wanted.head), self.base)
        pull.is_open, pull.is_merged, self.is_excused = False, True, True

    def ask(self, number):
        self.edit(number, request=next(self.ids))

    def running(self):
        return [commit for commit, verdict in self.verdicts.items() if verdict == "pending"]

    def finish(self, commit, verdict=None):
        self.verdicts[commit] = verdict or ("failed" if self.is_broken(self.tree(commit)) else "passed")
        if self.verdicts[commit] == "passed":
            self.green.add(self.tree(commit))

    # Reading

    def read_settings(self):
        return seen.Configured(self.settings), seen.Paused(self.paused)

    def read_base(self, stopped_merge=False):
        return seen.Base(self.base, name_of(self.tree(self.base)), stopped_merge)

    def read_pull(self, number):
        pull = self.pulls[number]
        if not pull.is_open:
            return seen.Closed(number, pull.is_merged)
        if pull.dequeued_by > pull.wanted.request:
            return seen.Dequeued(number, pull.dequeued_by)
        if not pull.meets_conditions:
            return seen.Ineligible(number)
        unmerged = tuple(n for n in pull.wanted.depends_on if not (n in self.pulls and self.pulls[n].is_merged))
        contained = self.base if self.base in self.commits[pull.wanted.head].history else None
        return replace(pull.wanted, depends_on=unmerged, up_to_date_with=contained)

    def read_attempt(self, build):
        if build.stage != "checking" or (build.branch and not build.draft):
            return []
        if build.branch and (tip := self.branches[build.branch]) != build.commit:
            return [seen.DraftEdited(build.id, tip, name_of(self.tree(tip)))]
        if build.branch and not self.drafts[build.branch].is_open:
            return [seen.DraftClosed(build.id)]
        verdict = self.verdicts[build.commit]
        failed = (seen.FailedCheck("ci", str(self.reruns[build.commit]), MAX_RETRIES),) * (verdict == "failed")
        results = {"is_running": verdict == "pending", "passed": ("ci",) * (verdict == "passed"), "failed": failed}
        return [seen.Checked(build.id, build.commit, verdict, "ci", **results)]

    def read_attempts(self):
        return [fact for batch in self.state.batches if batch.build for fact in self.read_attempt(batch.build)]

    def read_all(self):
        return [self.read_base(), *map(self.read_pull, self.pulls), *self.read_attempts()]

    # The executor

    def tell(self, *facts, read_at=None):
        before = serialization.load(self.stored)
        made = [
            self.merges[e.pulls]
            for e in do.pending_effects(before)[:1]
            if type(e) is do.MergeBuild and e.pulls in self.merges
        ]
        self.now, self.steps = self.now + 0.001, self.steps + 1
        self.state, self.effects = machine.step(before, seen.Tick(self.now, [*made, *facts], read_at))
        assert serialization.dump(before) == self.stored, "a step changed the state that it was given"
        self.stored = serialization.dump(self.state)
        self.after_step(before, facts)

    def after_step(self, before, facts):
        pass

    def perform(self, crash=False):
        """The first effect. A crash comes after its first write, and loses the answer."""
        effect = self.effects[0]
        performers = {
            do.Compose: self._compose,
            do.Publish: self._publish,
            do.UpdateInPlace: self._update,
            do.MergeBuild: self._merge,
            do.Rerun: self._rerun,
            Remove: self._remove,
            ReportStatus: self._announce,
        }
        answer = performers[type(effect)](effect, crash)
        if not crash:
            self.tell(*answer)

    def work(self):
        for _ in range(2000):
            if not self.effects:
                return
            self.perform()
        raise AssertionError(f"the queue never comes to rest: {self.effects[:3]}")

    def sweep(self, seconds=0):
        self.now += seconds
        self.tell(*self.read_settings(), *self.read_all())
        self.work()

    def run_out(self):
        """CI tells the truth, and time passes, until nothing more happens."""
        for _ in range(300):
            self.sweep(40)
            if not self.running() and not self.state.wake_at and not self.state.batches:
                return
            for commit in self.running():
                self.finish(commit)
        raise AssertionError(f"the queue never empties: {self.state.batches}")

    def _compose(self, effect, crash):
        tree, trees, parents = self.tree(effect.base), [], [effect.base]
        for head in (*effect.ahead, *effect.pulls):
            trees.append(tree)
            tree |= self.tree(head.commit)
            parents.append(head.commit)
            if self.has_conflict(tree):
                with_base = self.has_conflict(self.tree(effect.base) | self.tree(head.commit))
                return [seen.Conflicted(effect.build_id, head.number, with_base)]
        commit = self.commit(tree, *parents)
        self.composed[commit] = [*trees, tree]
        return [seen.Composed(effect.build_id, commit, tuple(map(name_of, self.composed[commit][len(effect.ahead) :])))]

    def _publish(self, effect, crash):
        if effect.branch not in self.branches:
            assert effect.branch in self.stored, "a branch was created before it was recorded"
            self.branches[effect.branch] = effect.commit
            if crash:
                return []
        if effect.branch not in self.drafts:
            self.drafts[effect.branch] = Draft(10_000 + next(self.ids), effect.commit, effect.pulls)
            self.verdicts[effect.commit] = "pending"
            self.runs.append((*effect.ahead, *effect.pulls))
            busy = [draft for draft in self.drafts.values() if self.verdicts.get(draft.commit) == "pending"]
            landing = sum(batch.landing for batch in self.state.batches)
            assert len(busy) - landing <= self.state.settings.max_parallel_checks, "too many checks at once"
        return [seen.Published(effect.build_id, self.drafts[effect.branch].number)]

    def _update(self, effect, crash):
        number, old = effect.pull
        head, tree = self.pulls[number].wanted.head, self.tree(old) | self.tree(effect.base)
        if head not in (old, self.updates.get((old, effect.base))) or not self.pulls[number].is_open:
            return [seen.Outdated(effect.build_id), self.read_pull(number)]
        if self.has_conflict(tree):
            return [seen.Conflicted(effect.build_id, number, with_base=True)]
        if effect.base not in self.commits[head].history:
            assert not effect.is_up_to_date
            head = self.updates[old, effect.base] = self.commit(tree, old, effect.base)
            self.edit(number, head=head)
            self.verdicts[head] = "pending"
            self.runs.append((number,))
        self.verdicts.setdefault(head, "pending")
        return [seen.Composed(effect.build_id, head, (name_of(self.tree(effect.base)), name_of(tree)))]

    def _merge(self, effect, crash):
        if effect.pulls in self.merges:
            return []  # `tell` reports it.
        if self.base != effect.base:
            return [self.read_base(stopped_merge=True)]
        if changed := self._changes_before(effect):
            return changed
        if effect.method == "fast-forward" and self.base not in self.commits[effect.commit].history:
            return [seen.Outdated(effect.build_id)]
        source = effect.commit if lands_branch(effect.method) else effect.pulls[0].commit
        if self.has_conflict(self.tree(self.base) | self.tree(source)):
            return [seen.ForgeRefused(effect.build_id, "it conflicts")]
        self.before_merge(effect, self.tree(self.base) | self.tree(source))
        self.following, self.is_excused = effect.following, False
        if self.push_during_merge and effect.method != "fast-forward":
            self.push_during_merge = False
            self.push_to_base()
        onto, kept = self.base, () if effect.method in ("squash", "rebase") else (source,)
        tree = self.tree(onto) | self.tree(source)
        self.base = source if effect.method == "fast-forward" else self.commit(tree, onto, *kept)
        numbers = tuple(head.number for head in effect.pulls)
        for number in numbers:
            self.pulls[number].is_open, self.pulls[number].is_merged = False, True
        self.merged += numbers
        self.merges[effect.pulls] = seen.Merged(numbers, self.base, name_of(tree), onto)
        return []

    def _changes_before(self, effect):
        changed = []
        for number, _ in effect.pulls if effect.landing else (*effect.pulls, *effect.following):
            fact, known = self.read_pull(number), self.state.entries[number].pull
            if type(fact) is seen.Closed and fact.merged:
                return [seen.Outdated(effect.build_id), fact]
            if type(fact) is not seen.Eligible or fact.head != known.head or fact.blocked:
                changed.append(fact)
        for batch in self.state.batches:
            if batch.build and batch.build.id == effect.passing_build:
                facts = self.read_attempt(batch.build)
                changed += [f for f in facts if type(f) is not seen.DraftClosed and f[2] != "passed"]
        return changed

    def before_merge(self, effect, tree):
        pass

    def _rerun(self, effect, crash):
        if self.verdicts.get(effect.commit) == "failed" and effect.check.run == str(self.reruns[effect.commit]):
            self.reruns[effect.commit] += 1
            self.verdicts[effect.commit] = "pending"
            assert self.reruns[effect.commit] <= MAX_RETRIES or self.state.settings.in_place, "run again too often"
        return [seen.RerunAsked(effect.build_id, "ci")]

    def _remove(self, effect, crash):
        if draft := self.drafts.pop(effect.branch, None):
            self.verdicts.pop(draft.commit, None)
            if crash:
                return []
        self.branches.pop(effect.branch, None)
        return [seen.Removed(effect.branch)]

    def _announce(self, effect, crash):
        updates = [other for other in self.effects if type(other) is ReportStatus]
        self.told |= {update.number: update for update in updates}
        return [seen.StatusReported(update.number, update.serial) for update in updates]

    # For examples

    def queue(self, *numbers, **options):
        for number in numbers:
            self.open(number, **options)
        self.sweep()

    @property
    def testing(self):
        return [draft.pulls for draft in self.drafts.values()]

    def end(self, number, verdict=None):
        """CI ends on the batch that has this pull request."""
        self.finish(self.state.batch_of(number).build.commit, verdict)
        self.sweep()

    def reason(self, number):
        return self.told[number].reason
