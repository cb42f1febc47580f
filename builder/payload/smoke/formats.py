"""The results as a table, as JSON and as JUnit XML."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from xml.etree import ElementTree

from .outcome import FAILED, PASSED, SKIPPED, Result

FORMAT_VERSION = 1
_SHOWN_OUTPUT_LINES = 12
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def count(results: Sequence[Result], status: str) -> int:
    return sum(result.status == status for result in results)


def as_json(results: Sequence[Result]) -> dict[str, object]:
    return {
        "format": FORMAT_VERSION,
        "ok": not count(results, FAILED),
        "checks": [asdict(result) for result in results],
    }


def as_table(results: Sequence[Result]) -> str:
    width = max((len(result.name) for result in results), default=0)
    lines = [f"{row.name:<{width}}  {row.status:<7}  {row.detail}" for row in results]
    for result in results:
        if result.advice or (result.status == FAILED and (result.output or result.fix)):
            lines += ["", f"{result.name}:", textwrap.indent(_account(result), "  ")]
    totals = ", ".join(f"{count(results, status)} {status}" for status in (PASSED, FAILED, SKIPPED))
    return "\n".join([*lines, "", totals])


def _account(failure: Result) -> str:
    lines = [f"| {line[:300]}" for line in failure.output.splitlines()[-_SHOWN_OUTPUT_LINES:]]
    if failure.cause:
        lines.append(f"cause: {failure.cause}")
    lines += textwrap.wrap(failure.advice, 96)
    return "\n".join(lines + [f"fix: {command}" for command in failure.fix])


def as_junit(results: Sequence[Result]) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name="envbuild smoke",
        tests=str(len(results)),
        failures=str(count(results, FAILED)),
        errors="0",
        skipped=str(count(results, SKIPPED)),
        time=f"{sum(result.seconds for result in results):.2f}",
    )
    for result in results:
        case = ElementTree.SubElement(
            suite,
            "testcase",
            classname=f"smoke.{result.group}",
            name=result.name,
            time=f"{result.seconds:.2f}",
        )
        detail = _plain(result.detail)
        if result.status == FAILED:
            failure = ElementTree.SubElement(case, "failure", message=detail)
            failure.set("type", result.cause or "unknown")
            failure.text = _plain("\n".join([result.output, result.advice, *result.fix]).strip())
        elif result.status == SKIPPED:
            ElementTree.SubElement(case, "skipped", message=detail)
        else:
            ElementTree.SubElement(case, "system-out").text = detail
    document = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'


def _plain(text: str) -> str:
    return _NOT_XML.sub("", _COLOUR.sub("", text))
