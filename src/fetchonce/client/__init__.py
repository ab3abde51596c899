"""Running the flow: the drivers, and the clients that users call."""
