"""One revision of a repository: which of its files a module reads, and what the HCL around a module evaluates to."""
