"""The updates. A matcher reads one kind of structure, and plans steps that compile to moves."""
