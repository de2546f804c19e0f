"""Cases: reading, typing, coding, and where rows live."""
