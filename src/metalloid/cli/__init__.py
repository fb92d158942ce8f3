"""The `metalloid` command. This file imports nothing, so that Ctrl-C finds `main` ready for it."""


def main(arguments: list[str] | tuple[str, ...] | None = None) -> int:
    import sys

    try:
        import signal

        # It waits for the imports to end, since NumPy makes an ImportError of it, and Python may print and drop it.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            from metalloid.cli.commands import run_command
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        return run_command(sys.argv[1:] if arguments is None else list(arguments))
    except KeyboardInterrupt as interrupt:
        print("interrupted", *getattr(interrupt, "__notes__", ()), sep=": ", file=sys.stderr)
        return 130
    except (MemoryError, ImportError) as error:
        if isinstance(error, ImportError) and "failed to map segment" not in str(error):
            raise
        print("error: out of memory", *str(error).strip().splitlines()[-1:], sep=": ", file=sys.stderr)
        return 2
