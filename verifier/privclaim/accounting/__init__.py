"""From mechanisms to a privacy curve with both bounds. No I/O."""
