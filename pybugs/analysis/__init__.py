"""Questions about the structure of a density that many moves share, and the rewrites that follow from them."""
