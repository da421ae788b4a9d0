"""Generated models, an oracle for them, and the comparison of the two. docs/testing.md gives the method."""
