"""Puts the verdict into the JUnit XML that pytest wrote, since many CI systems read only that."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from pathlib import Path

from pytest_rollout.gates.decision import Decision
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.report.terminal import conclusion

NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def add_verdict(path: Path, decision: Decision, summary: Sequence[str], strict: bool) -> None:
    """Add the `rollout::gate` case. With `strict`, keep the file valid against junit-10.xsd."""
    tree = ET.parse(path)
    suite = next(tree.iter("testsuite"))
    if strict:
        _lift_properties(suite)
    if decision.verdict:
        _add_property(suite, "rollout.verdict", decision.verdict)

    case = ET.SubElement(suite, "testcase", classname="rollout", name="gate", time="0")
    _increment(suite, "tests")
    if decision.verdict is not Verdict.SHIP:
        tag, counter = ("failure", "failures") if decision.verdict else ("skipped", "skipped")
        message = _printable(" ".join(conclusion(decision)))
        ET.SubElement(case, tag, type=decision.verdict or "no gate", message=message).text = message
        _increment(suite, counter)
    ET.SubElement(case, "system-out").text = _printable("\n".join(summary))

    partial = path.with_name(f"{path.name}.partial")
    tree.write(partial, encoding="utf-8", xml_declaration=True)
    partial.replace(path)


def _lift_properties(suite: ET.Element) -> None:
    """The schema allows properties on a suite only, so an episode's go there under its name."""
    lifted = []
    for case in suite.iter("testcase"):
        properties = case.find("properties")
        if properties is not None and properties.find("property[@name='trajectory']") is not None:
            case.remove(properties)
            prefix = f"{case.get('classname')}::{case.get('name')}::"
            lifted += [(prefix + p.attrib["name"], p.attrib["value"]) for p in properties]
    for name, value in lifted:
        _add_property(suite, name, value)


def _add_property(suite: ET.Element, name: str, value: str) -> None:
    if not len(suite) or suite[0].tag != "properties":
        suite.insert(0, ET.Element("properties"))
    ET.SubElement(suite[0], "property", name=name, value=value)


def _increment(suite: ET.Element, counter: str) -> None:
    suite.set(counter, str(int(suite.attrib[counter]) + 1))


def _printable(text: str) -> str:
    return NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
