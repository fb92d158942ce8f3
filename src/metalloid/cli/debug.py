"""Shows the variables of a thread line by line, and where an element came from."""

import argparse
import re
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import metalloid
from metalloid.cli.call import Call, add_call_arguments, claim_saves
from metalloid.cli.common import Status, UsageError, read_size
from metalloid.cli.expect import Expectations, add_expect_arguments
from metalloid.cli.output import Presenter, add_output_arguments
from metalloid.cli.script import run_script
from metalloid.wording import choices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_arguments(parser)
    _add_questions(parser)


def add_script_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kernel", metavar="NAME", help="stop at this kernel (default: the first)")
    parser.add_argument("--dispatch", type=int, default=1, metavar="N", help="stop at its Nth dispatch")
    _add_questions(parser)


def _add_questions(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("questions")
    group.add_argument(
        "--thread",
        action="append",
        default=[],
        type=read_size,
        metavar="X[,Y[,Z]]",
        help="show its lines and variables",
    )
    group.add_argument(
        "--why", action="append", default=[], type=_element, metavar="NAME[INDEX]", help="show that element's origin"
    )
    group.add_argument(
        "--line", type=_line, metavar="[FILE:]N", help="show only that line of a thread, with all variables"
    )
    group.add_argument(
        "--across", action="append", default=[], metavar="NAME", help="show a variable in the whole threadgroup"
    )
    group.add_argument("--barriers", action="store_true", help="show threadgroup memory at each barrier")
    add_expect_arguments(parser)
    add_output_arguments(parser, "debug")


def _element(text: str) -> tuple[str, tuple[int, ...] | int]:
    if not (match := re.fullmatch(r"(.+?)\[(\d{1,20}(?:(?:,|\]\[)\d{1,20})*)\]", text.replace(" ", ""))):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name with an index, such as out[5] or out[1,2]")
    index = tuple(map(int, re.findall(r"\d+", match[2])))
    return match[1], index if len(index) > 1 else index[0]


def _line(text: str) -> tuple[str, int]:
    file, _, number = text.rpartition(":")
    if not re.fullmatch(r"[0-9]{1,9}", number):
        raise argparse.ArgumentTypeError(f"{text!r} is not a line, such as 12 or helpers.h:12")
    return file, int(number)


def execute(options: argparse.Namespace) -> Status:
    presenter, call = Presenter(options), Call(options, claim_saves(options))
    expected = Expectations(options, call.array_names)
    trace, status = trace_call(call)
    return max(status, _answer(options, presenter, trace, expected))


def execute_script(options: argparse.Namespace) -> Status:
    presenter, expected = Presenter(options), Expectations(options)
    return _answer(options, presenter, trace_program(options), expected)


def trace_call(call: Call) -> tuple[metalloid.Trace, Status]:
    """A kernel that does not finish can still be asked about."""
    with metalloid.tracing() as traces:
        try:
            status = call.dispatch()
            call.save()
        except metalloid.KernelError as error:
            print(f"error: {error}", file=sys.stderr)
            status = Status.FAILED
    return traces[0], status


def trace_program(options: argparse.Namespace) -> metalloid.Trace:
    """The program leaves captures of the chosen dispatch and of a few before it, and those are traced."""
    from metalloid.capture.instrument import Stopping, captures_in
    from metalloid.dispatch.gathering import gathering

    if options.dispatch < 1:
        raise UsageError("--dispatch counts from 1")
    with tempfile.TemporaryDirectory(prefix="metalloid-") as folder:
        stopping, names = Stopping(Path(folder), options.kernel, options.dispatch), list[str]()
        with gathering(stopping, lambda observation: names.append(observation.data), subprocesses=True):
            status = run_script(options, sys.__stderr__)
        if not stopping.stopped.exists():
            count = names.count(options.kernel) if options.kernel else len(names)
            which = f"{count} dispatch{'es' * (count != 1)} of {options.kernel or 'any kernel'}"
            cure = f"; {choices(options.kernel, dict.fromkeys(names))}" * bool(names and not count)
            raise UsageError(f"the program ended with status {status} after {which}{cure}")
        with metalloid.tracing() as traces, warnings.catch_warnings(action="ignore", category=metalloid.FaultWarning):
            for capture in map(metalloid.load_capture, captures_in(Path(folder))):
                with suppress(metalloid.KernelError):
                    capture.kernel(device="cpu")(**capture.arguments())
    return traces[-1]


def _answer(
    options: argparse.Namespace, presenter: Presenter, trace: metalloid.Trace, expected: Expectations
) -> Status:
    from metalloid.debug.presenting import Answers

    answers = Answers(
        trace, expected.differences(trace), line=options.line, across=options.across, shows_barriers=options.barriers
    )
    answers.origins = {element: trace.origin(*element) for element in options.why}
    threads = options.thread
    if not threads and (options.line or options.across or options.barriers or not (options.why or options.expect)):
        origins = [*answers.origins.values(), *(each.origin for each in answers.differences)]
        threads = [each.thread for each in origins if each][:1] or [(0,)]
    for position in threads:
        answers.add_thread(position)
    if options.expect and not answers.differences:
        print(expected.verdict(), file=sys.stdout if presenter.is_plain else sys.stderr)
    if answers.threads or answers.origins or answers.differences or not presenter.is_plain:
        presenter.present(answers)
    return Status.FAILED if answers.differences else Status.CLEAN
