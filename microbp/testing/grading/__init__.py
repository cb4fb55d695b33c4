"""Grades students' files, each in a process of its own. That guards against accidents only."""
