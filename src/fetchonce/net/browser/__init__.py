"""Chromium as one more way to send.

libcurl makes every HTTP request, and the browser only runs the page. So a rendered fetch has the
proxy, the certificates, the limits and the errors of any other.
"""
