"""Carrying units of work to other machines, on Dramatiq and Redis."""
