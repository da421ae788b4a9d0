"""Starting values: reading those that are given, making up the rest, and mending a state that is impossible."""
