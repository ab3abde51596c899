"""Exporting to WARC and HAR files, and importing from them."""
