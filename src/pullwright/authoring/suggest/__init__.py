"""Suggests paths that a rule probably misses."""

from pullwright.authoring.suggest.suggester import Suggester, Suggestion

__all__ = ["Suggester", "Suggestion"]
