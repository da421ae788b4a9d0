"""The bridge to R: the two R packages in `packages/`, their installer, and the process that does their work."""
