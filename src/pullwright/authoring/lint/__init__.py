"""Finds rules that load, but do not do what their author meant."""

from pullwright.authoring.lint.findings import broken_by, lint
from pullwright.authoring.lint.known import Known
from pullwright.authoring.lint.project import Project

__all__ = ["Known", "Project", "broken_by", "lint"]
