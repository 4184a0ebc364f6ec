"""Finds rules that load, but do not do what their author meant."""

from pullwright.authoring.lint.inventory import ForgeInventory
from pullwright.authoring.lint.project import Project
from pullwright.authoring.lint.runner import broken_by, lint

__all__ = ["ForgeInventory", "Project", "broken_by", "lint"]
