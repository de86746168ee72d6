"""A test whose program is missing fails in CI. Elsewhere it is skipped, but loudly."""

import os

import pytest

NOT_TESTED = "THE BOOK WAS NOT TESTED"


def stop_for_lack_of(program, remedy):
    message = f"NO {program.upper()}: {NOT_TESTED} WITH IT. Run `{remedy}`."
    if os.environ.get("CI"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def report_skips(terminal):
    for reason in {report.longrepr[-1] for report in terminal.stats.get("skipped", [])}:
        if NOT_TESTED in reason:
            terminal.section("tests skipped", sep="!", red=True, bold=True)
            terminal.line(reason, red=True, bold=True)
