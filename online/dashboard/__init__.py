"""The terminal dashboard. It only shows the state that a monitor publishes."""
