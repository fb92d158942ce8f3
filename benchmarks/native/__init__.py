"""The costs of Metal's API for a native program."""
