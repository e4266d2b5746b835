"""The files that people write to describe an agent."""

from releases.project.loader import Project
from releases.project.nodes import Node

__all__ = ["Node", "Project"]
