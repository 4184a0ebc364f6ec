"""What the server's operator does, and what the judge has to know of it. Only this file calls the product."""

from pullwright.model.errors import PullwrightError
from pullwright.server.merge_queue import controls
from pullwright.store import jobs


class Operator:
    def __init__(self, game):
        self.game = game

    def _steer(self, control, *arguments, at_once=False):
        """False if the server refuses, as it does for a new name that it has yet to hear of."""
        if not at_once:
            self.game.settle()
        try:
            control(self.game.server.server, self.game.repo.full_name, *arguments)
        except PullwrightError:
            return False
        return True

    def freeze(self, at_once=False):
        if self._steer(controls.freeze, "a release", at_once=at_once):
            self.game.judge.is_frozen = True
            return "merges are frozen"
        return None

    def pause(self, at_once=False):
        if self._steer(controls.pause, "an outage", at_once=at_once):
            self.game.judge.is_paused = True
            return "the queue is paused"
        return None

    def lift(self):
        if not self._steer(controls.resume):
            return None
        for freeze in controls.status(self.game.server.server, self.game.repo.full_name).freezes:
            self._steer(controls.unfreeze, freeze.id, at_once=True)
        self.game.judge.is_frozen = self.game.judge.is_paused = False
        return "the pause and the freezes are lifted"

    def restart(self, loses_database):
        game, judge = self.game, self.game.judge
        if not loses_database:
            game.server.restart()
            return "the server restarts"
        game.end_faults()
        game.wait(700)
        # A hold that has left no trace on the forge cannot outlive the database.
        scene = game.scene.now()
        has_queued = any("queued" in {label.name for label in pull.labels} for pull in scene.changes())
        if not has_queued and not (judge.is_frozen and any(not pull.draft for pull in scene.changes())):
            judge.is_frozen = judge.is_paused = False
        judge.database_lost_at = game.moment()
        game.note("the database is lost")
        game.server.restart(lose_database=True)
        game.settle()
        return "the server has started without it"

    def failing_jobs(self):
        return [repr(job) for job in self.game.server.read(jobs.failing)]
