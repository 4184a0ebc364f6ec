"""The names of the checks that Pullwright posts.

They are Mergify's names, so that branch protection and rules that were written for it keep working.
"""

SUMMARY_CHECK = "Summary"
"""The check that shows every rule with the verdicts of its conditions."""
QUEUE_CHECK = "Mergify Merge Queue"
"""The check that shows a pull request's state in the merge queue."""
PROTECTIONS_CHECK = "Mergify Merge Protections"
"""The check that shows the merge protections and freezes that apply."""
CONFIG_CHECK = "Configuration changed"
"""The check that reviews a pull request's change to the rule file."""
