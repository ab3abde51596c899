"""The cache behind httpx and httpx2, written once: each class is given its library."""
