"""The run folder: `run.json` and one append-only record per study."""

import json
import math
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from ..errors import StudyError

FORMAT = 1
STATUSES = ("ok", "skipped", "wrong", "error", "crashed", "timeout")
FAILURES = STATUSES[2:]
MAIN = "case"  # the key of a case's own samples, beside those of its baselines

Record = dict[str, Any]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StudyError(f"Cannot write {path}: {error.strerror}.") from None


def create(results: Path, header: dict[str, Any]) -> Path:
    """Make a run's folder. It appears whole, under a name that no other run has."""
    words = f"{header['started'][:19].replace(':', '')} {header['label'][:40]} "
    stem = re.sub(r"\W+", "-", words + header["device"]["name"][:40]).strip("-")
    draft = results / f".{uuid.uuid4().hex}"
    with writing(results):
        try:
            draft.mkdir(parents=True)
            replace_file(draft / "run.json", json.dumps({"format": FORMAT, **header}, indent=1))
            for attempt in count(1):
                folder = results / (stem if attempt == 1 else f"{stem}-{attempt}")
                try:
                    draft.rename(folder)  # fails on a folder with files in it, as every run has
                    break
                except OSError:
                    if not folder.exists():
                        raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def replace_file(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    with writing(path):
        try:
            write_through(draft, text, "w")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_through(path: Path, text: str, mode: str) -> None:
    with path.open(mode, encoding="utf-8", errors="replace") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def append(folder: Path, study: str, record: Record) -> None:
    path = folder / f"{study}.jsonl"
    with writing(path):
        write_through(path, json.dumps(record, separators=(",", ":")) + "\n", "a")


def drop_cut_lines(folder: Path) -> None:
    """Remove what a killed run left of its last line, so that the next line starts afresh."""
    for path in folder.glob("*.jsonl"):
        with writing(path):
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)


def read_header(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    try:
        header = json.loads(path.read_bytes())
        version = int(header["format"])
    except OSError as error:
        inside = sorted(found.parent.name for found in folder.glob("*/run.json"))[-5:]
        way_out = f" It holds runs such as: {', '.join(inside)}." if inside else ""
        raise StudyError(f"{folder} is not a run (run.json: {error.strerror}).{way_out}") from None
    except (ValueError, LookupError, TypeError) as error:
        raise StudyError(f"{path} is damaged: {error!r}.") from None
    if version > FORMAT:
        raise StudyError(
            f"{folder} has format version {version}, and this gpu-study reads up to version "
            f"{FORMAT}. Upgrade gpu-study to open it."
        )
    if missing := {"started", "label", "device", "settings", "studies", "env"} - header.keys():
        raise StudyError(f"{path} is damaged: it lacks {', '.join(sorted(missing))}.")
    return header


def read_records(folder: Path, study: str, axes: list[str]) -> list[Record]:
    path = folder / f"{study}.jsonl"
    *lines, _cut = path.read_bytes().split(b"\n") if path.exists() else [b""]
    records = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                records.append(validated(json.loads(line), axes))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise StudyError(
                f"{path}, line {number} is damaged ({error}). "
                "Delete that line, and --resume will measure it again."
            ) from None
    return records


def validated(record: Record, axes: list[str]) -> Record:
    if record["status"] not in STATUSES or record["round"] < 0 or record["case"].keys() != {*axes}:
        raise ValueError("no such status, round or case")
    if record["status"] == "ok":
        parts = [record["samples"][MAIN], *record["samples"].values()]
        if not all(min(part) > 0 and math.isfinite(sum(part)) for part in parts):
            raise ValueError("a time is not a positive number")
    return record
