"""What the larger moves learn between the windows of burn-in."""
