"""The debugger: the variables of any thread, line by line, and the origin of any element."""
