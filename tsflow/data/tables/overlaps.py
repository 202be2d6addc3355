"""Exports that cover some of the same days, so that a glob holds those days' transactions twice."""

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.data.calendars.repeats import Repeats
from tsflow.data.coded import Codes, coded, distinct, take
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.sources.files import StackedSource
from tsflow.data.tables.rows import Rows


def without_overlaps(rows: Rows, times: Codes, repeats: Repeats, log: ReadingLog) -> Ints | None:
    """The rows to keep, where two files hold the same rows throughout the time that both cover.

    Equal rows in files that otherwise differ there, as those of two shops do, are separate transactions.
    """
    stack = rows.origin.source
    if not isinstance(stack, StackedSource):
        return None
    files = stack.files_of(rows.origin.of(np.arange(times.size)))
    shared = files[repeats.rows]
    if (np.minimum.reduceat(shared, repeats.starts) == np.maximum.reduceat(shared, repeats.starts)).all():
        return None
    copies, originals = _copies(stack, rows, repeats, files)
    by_file = np.split(times[np.lexsort((times, files))], np.cumsum(np.bincount(files))[:-1])
    pairs = files[originals] * len(by_file) + files[copies]
    order = np.argsort(pairs, kind="stable")
    found, starts = np.unique(pairs[order], return_index=True)
    kept, doubts = np.ones(times.size, bool), []
    for pair, twice in zip(found.tolist(), np.split(copies[order], starts)[1:], strict=True):
        first, second = divmod(pair, len(by_file))
        both = by_file[first], by_file[second]
        start, end = max(each[0] for each in both), min(each[-1] for each in both)
        # Either export may stop partway through the first or the last time that they share.
        covered = [int(each.searchsorted(end, "right") - each.searchsorted(start)) for each in both]
        inside = [max(int(each.searchsorted(end) - each.searchsorted(start, "right")), 0) for each in both]
        earlier, later = stack.label_of(first), stack.label_of(second)
        what = f"{counted(twice.size, 'row')} of {later} that {earlier} also holds"
        if inside[0] == inside[1] == ((times[twice] > start) & (times[twice] < end)).sum() and (
            inside[0] or twice.size == min(covered)
        ):
            kept[twice] = False
            log.notes.append(f"Left out {what}.")
        elif 2 * twice.size > max(covered):
            doubts.append((twice, what))
    if doubted := [what for twice, what in doubts if kept[twice].any()]:
        log.warn(
            "overlap",
            "Counted {rows}, since the files differ in other rows of the same days. "
            "If the exports overlap, take those days out of one.",
            rows=doubted[0],
        )
    return None if kept.all() else np.flatnonzero(kept)


def _copies(stack: StackedSource, rows: Rows, repeats: Repeats, files: Ints) -> tuple[Ints, Ints]:
    """The rows that an earlier file holds too, and the latest such row for each, matched one to one."""
    order = np.argsort(repeats.rows)
    candidates, content = repeats.rows[order], np.repeat(np.arange(repeats.sizes.size), repeats.sizes)[order]
    content = content * candidates.size + distinct(rows.columns[0][candidates].view(np.int64))[1]
    content = distinct(content)[1].astype(np.int64)
    for column in stack.read(dict.fromkeys(stack.shared_columns(), "text")).values():
        codes, labels = coded(take(column, rows.origin.of(candidates)))
        content = distinct(content * len(labels) + codes)[1].astype(np.int64)
    order = np.argsort(content, kind="stable")
    candidates, content = candidates[order], content[order]
    positions = np.arange(content.size)
    opens = (np.diff(content, prepend=-1) != 0) | (np.diff(files[candidates], prepend=-1) != 0)
    occurrence = positions - np.maximum.accumulate(np.where(opens, positions, 0))
    order = np.lexsort((occurrence, content))
    same = (np.diff(content[order]) == 0) & (np.diff(occurrence[order]) == 0)
    return candidates[order][1:][same], candidates[order][:-1][same]
