"""The merge queue of one base branch, as a pure state machine: `machine.step(state, observation)`.

It knows no forge, no conditions and no clock. The *executor* reads, tells it what is so (`observations`), and does
what it asks (`effects`). `storage` turns a state into JSON, and `status` into a view for people. Times are seconds
since the epoch. `tests/queue/world.py` is a complete executor over a model forge.

The loop, with one writer for each base branch::

    state = storage.load(text)                # or State()
    facts = what has just been read           # `Configured` and `Base` at the least, the first time
    while True:
        state, effects = step(state, Observation(now, facts))
        store(storage.dump(state))            # always before the effects
        if not effects:
            break                             # come back at an event, a sweep, or `state.wake_at`
        facts = perform(effects[0])           # the answer that the effect's docstring names

**Effects** are all that is still to do, most urgent first, and follow from the state alone (`effects.owed`). One is
asked for again until it is answered, so each must first look whether it has already happened. After a crash, run the
loop again. If the forge is down, answer nothing and try later: that is neither `Refused` nor a failed check. Several
`Remove` and `Announce` effects may be done between two steps; after any other, step at once.

**Facts** say how things are, not what happened, so repeating one is harmless and a sweep makes up for a lost event.
Give `Observation.read_at`, the time at which the reading began, and it cannot overwrite a newer one; only
`Configured` and `Paused` are taken as they come, so the writer reads those itself. Where something cannot be read, say
nothing. Facts of one observation are applied in order and decided on together: report all the pull requests that a
freeze covers in one. While a `Merge` is owed, begin each observation with `Merged` if it has in fact happened.

What the executor evaluates:

- `Wanted` while a pull request has been asked into a queue and meets its `queue_conditions`, else `Withdrawn`. While
  it is tested in place, checks that our own update restarted are no reason for `Withdrawn`; they belong in `Checked`.
- `Wanted.blocked` for whatever holds a merge and is not CI: a freeze, `Merge-After`, a schedule, a dependency in
  another repository, the rest of `merge_conditions`. The machine does not know when these end; tell it again then.
- `Checked` from the check conditions of `merge_conditions` on the attempt's commit: `failed` as soon as one can no
  longer hold. `State.attempt_at` finds the attempt for a check event. On waking, report every running attempt, since
  a timeout needs a `pending` that was read after the deadline.

No effect costs more with a longer queue. `Compose` names at most `max_parallel_checks` batches and is local git work,
and `Announce` holds no position, so that a merge does not touch those who wait.

In serial mode with `reset_on_external_merge: always`, a batch is merged only onto the tree that it was tested on.
Pull requests of a batch are merged one by one, so the trees in between are untested. Once the first is in, no
higher priority comes between. Whatever else stops a merge also stops a batch halfway, and `warnings` then says so.
"""
