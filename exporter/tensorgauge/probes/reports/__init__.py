"""What `tensorgauge probe` prints."""
