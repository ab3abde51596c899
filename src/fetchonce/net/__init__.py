"""Sending requests, on libcurl. Nothing here is imported until a request must be sent."""
