"""Puts the verdict into the JUnit XML that pytest wrote, since many CI systems read only that."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_rollout.gates.decision import Decision
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.store import replacing
from pytest_rollout.report.terminal import conclusion

SEED = re.compile(r"[\[-]seed(\d+)")
NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def add_verdict(
    path: Path, decision: Decision, summary: Sequence[str], strict: bool = False
) -> None:
    """Add the `rollout::gate` case. With `strict`, keep the file valid against junit-10.xsd."""
    tree = ET.parse(path)
    suite = next(tree.iter("testsuite"))
    # A try that was abandoned, by a crash or a rerun plugin, leaves a case with no name.
    suite[:] = [each for each in suite if each.tag != "testcase" or each.get("name")]
    if strict:
        _lift_properties(suite)
    if decision.verdict:
        _properties(suite).insert(
            0, ET.Element("property", name="rollout.verdict", value=decision.verdict)
        )

    case = ET.SubElement(suite, "testcase", classname="rollout", name="gate", time="0")
    _increment(suite, "tests")
    if decision.verdict is not Verdict.SHIP:
        tag, counter = ("failure", "failures") if decision.verdict else ("skipped", "skipped")
        message = _printable(" ".join(conclusion(decision)))
        ET.SubElement(case, tag, type=decision.verdict or "no gate", message=message).text = message
        _increment(suite, counter)
    ET.SubElement(case, "system-out").text = _printable("\n".join(summary))

    _write(tree.getroot(), path)


def attach(path: Path, files: Mapping[tuple[str, str], str]) -> None:
    """Attach files to cases, by classname and name, in the form that GitLab and Jenkins read."""
    tree = ET.parse(path)
    for case in tree.iter("testcase"):
        if file := files.get((case.attrib["classname"], case.attrib["name"])):
            output = case.find("system-out")
            output = ET.SubElement(case, "system-out") if output is None else output
            output.text = f"{output.text or ''}\n[[ATTACHMENT|{_printable(file)}]]\n"
    _write(tree.getroot(), path)


def join(shards: Sequence[Path], path: Path) -> None:
    """One suite with the cases of all the shards in seed order, and none of their gate cases."""
    parts = [next(ET.parse(shard).iter("testsuite")) for shard in shards]
    suite = ET.Element("testsuite", {"name": "pytest", **(parts[0].attrib if parts else {})})
    for each in (each for part in parts for each in part.iterfind("properties/property")):
        _add_property(suite, each.attrib["name"], each.attrib["value"])
    cases = [c for part in parts for c in part.iter("testcase") if c.get("classname") != "rollout"]
    suite.extend(
        sorted(cases, key=lambda case: list(map(int, SEED.findall(case.attrib["name"])[-1:])))
    )
    suite.set("tests", str(len(cases)))
    for counter, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(counter, str(sum(case.find(tag) is not None for case in cases)))
    suite.set("time", f"{sum(float(part.attrib['time']) for part in parts):.3f}")
    root = ET.Element("testsuites", name="pytest tests")
    root.append(suite)
    _write(root, path)


def _write(root: ET.Element, path: Path) -> None:
    with replacing(path) as partial:
        ET.ElementTree(root).write(partial, encoding="utf-8", xml_declaration=True)


def _lift_properties(suite: ET.Element) -> None:
    """The schema allows properties on a suite only, so an episode's go there under its name."""
    for case in suite.findall("testcase"):
        properties = case.find("properties")
        if properties is not None and properties.find("property[@name='trajectory']") is not None:
            case.remove(properties)
            for each in properties:
                each.set("name", f"{case.get('classname')}::{case.get('name')}::{each.get('name')}")
            _properties(suite).extend(properties)


def _add_property(suite: ET.Element, name: str, value: str) -> None:
    ET.SubElement(_properties(suite), "property", name=name, value=value)


def _properties(suite: ET.Element) -> ET.Element:
    if not len(suite) or suite[0].tag != "properties":
        suite.insert(0, ET.Element("properties"))
    return suite[0]


def _increment(suite: ET.Element, counter: str) -> None:
    suite.set(counter, str(int(suite.attrib[counter]) + 1))


def _printable(text: str) -> str:
    return NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
