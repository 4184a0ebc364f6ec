"""The steps of a trial, in the order in which they run."""

from pullwright.trial.steps import access, actions, heads, merges, queue, reading, reviews

STEPS = (*access.STEPS, *reading.STEPS, *actions.STEPS, *reviews.STEPS, *heads.STEPS, *merges.STEPS, *queue.STEPS)
