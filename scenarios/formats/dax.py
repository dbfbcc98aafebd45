"""Pegasus' DAX, with the run times and file sizes that its workflow generator adds."""

from xml.etree.ElementTree import Element, ParseError

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.carriers import to_number
from bidspan.scenarios.formats.draft import Draft
from bidspan.scenarios.formats.traces import Task, trace_draft


def read_dax(content: bytes) -> Draft:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root = ElementTree.fromstring(content.lstrip())
    except DefusedXmlException:
        raise InputError("the XML declares entities, which are not accepted") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"not valid XML: {error}") from None
    if (tag := root.tag.rpartition("}")[2]) != "adag":
        raise InputError(f"this XML is not a Pegasus DAX: it begins with <{tag}>, not <adag>")
    if root.find("{*}dax") is not None or root.find("{*}dag") is not None:
        raise InputError("the workflow has sub-workflows (<dax> or <dag>), whose jobs are not in this file")
    listed = [
        (parent.get("ref", ""), child.get("ref", ""))
        for child in root.iterfind("{*}child")
        for parent in child.iterfind("{*}parent")
    ]
    return trace_draft([_task(job) for job in root.iterfind("{*}job")], listed)


def _task(job: Element) -> Task:
    if (name := job.get("id")) is None:
        raise InputError("a <job> has no `id`")
    runtime = job.get("runtime") or job.findtext("{*}profile[@key='runtime']")
    if runtime is None:
        raise InputError(f"job {name!r} has no `runtime`")
    reads, writes = [], {}
    for use in job.iterfind("{*}uses"):
        file, link = use.get("file") or use.get("name", ""), use.get("link")
        if link in ("input", "inout"):
            reads.append(file)
        if link in ("output", "inout"):
            writes[file] = to_number(use.get("size", "0"), f"the size of {file!r} in job {name!r}")
    return Task(name, to_number(runtime, f"the run time of job {name!r}"), reads, writes)
