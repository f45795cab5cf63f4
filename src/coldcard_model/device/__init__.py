"""The device with its state: commands, users, counters and the keypad."""
