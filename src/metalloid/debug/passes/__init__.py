"""The passes that make a kernel tell what it does."""
