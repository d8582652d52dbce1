"""The controller's side of searches and saved cases. Every run imports it, so it stays light."""

import pytest

from pytest_rollout.gates.verdict import Verdict

FOUND, BROKEN = "rollout_found", "rollout_broken"
"""The attributes under which a report carries a search's lines, or what broke its set-up."""


class SearchSummary:
    def __init__(self) -> None:
        self._found: dict[str, list[str]] = {}
        self._broken: dict[str, None] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if lines := getattr(report, FOUND, None):
            self._found[report.nodeid] = lines
        if problem := getattr(report, BROKEN, None):
            self._broken[problem] = None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._broken and session.exitstatus in (
            pytest.ExitCode.OK,
            pytest.ExitCode.TESTS_FAILED,
        ):
            session.exitstatus = Verdict.INVALID.exit_code

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._found or self._broken:
            terminalreporter.write_sep("=", "rollout search")
        for test, lines in sorted(self._found.items()):
            terminalreporter.write_line(test)
            for place, line in enumerate(lines):
                terminalreporter.write_line(f"  {line}", bold=not place)
        for problem in self._broken:
            terminalreporter.write_line(f"{Verdict.INVALID}: {problem}", bold=True, red=True)
