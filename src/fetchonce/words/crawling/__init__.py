"""The crawl of one site."""
