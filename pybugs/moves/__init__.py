"""The updates. Each file has a matcher, which reads one kind of structure, and the step that it plans."""
