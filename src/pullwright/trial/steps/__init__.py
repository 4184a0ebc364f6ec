"""The steps of a trial, in the order in which they run."""

from pullwright.trial.steps import access, actions, heads, merges, queue, reading, reviews, signing

STEPS = tuple(
    step for part in (access, reading, actions, reviews, heads, signing, merges, queue) for step in part.STEPS
)
