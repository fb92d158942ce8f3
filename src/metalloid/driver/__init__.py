"""Takes a source to machine code: the jobs, the process that does them, and their cache."""
