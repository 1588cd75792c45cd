"""Views on the host and on the device, and their preprocessing."""
