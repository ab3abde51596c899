"""The files that a crawl leaves: the database, and from it the CSV files and the report."""
