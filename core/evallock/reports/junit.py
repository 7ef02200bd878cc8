"""Grades as JUnit XML, which most CI services can show."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evallock.grading.batch import Ungraded
from evallock.host.storage import write_atomically
from evallock.reports.grades import Result, first_failure
from evallock.text import printable
from evallock.verdicts import Verdict


def write_junit(path: Path, results: Sequence[Result]) -> None:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="evallock", tests=str(len(results)))
    for result in results:
        test = SubElement(suite, "testcase", name=_legal(result.patch))
        if isinstance(result, Ungraded):
            SubElement(test, "error", message=_legal(str(result.error)))
            continue
        test.attrib |= {"classname": result.case or "", "time": str(result.seconds)}
        if result.verdict is not Verdict.PASS:
            message = _legal(f"{result.verdict}: {first_failure(result)}")
            failure = SubElement(test, "failure", type=result.verdict.value, message=message)
            details = (result.message, result.visible.detail, result.hidden.detail)
            failure.text = _legal("\n\n".join(filter(None, details)))
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("errors", str(len(suite.findall("*/error"))))
    indent(root)
    write_atomically(path, tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")


def _legal(text: str) -> str:
    """XML cannot hold control characters or these two, even escaped."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
