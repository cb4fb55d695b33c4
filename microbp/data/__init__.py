"""Data as a network sees it: the lecture's problems, and how a table's columns are encoded."""
