"""Exports that cover some of the same days: files of one glob, or blocks pasted under each other."""

import numpy as np

from tsflow.core.arrays import Ints
from tsflow.core.errors import InputError
from tsflow.data.calendars.repeats import Repeats
from tsflow.data.calendars.zones import TimedRows
from tsflow.data.coded import distinct
from tsflow.data.grouping import cell_keys
from tsflow.data.reading_log import ReadingLog, counted
from tsflow.data.sources.header import CellKind
from tsflow.data.tables.rows import Rows

_MOST_PASTED = 20  # blocks in one file; where time turns back more often, the rows are just not sorted
_LEAST_PASTED = 5  # rows; fewer may be equal by chance
_REVISION = 0.03  # two exports that are this close throughout are not of two shops


def without_superseded(rows: TimedRows, repeats: Repeats, log: ReadingLog) -> Ints | None:
    """The rows to keep, where each export has one row a period: the one that runs later wins."""
    exports = _exports(rows)
    shared, group = exports[repeats.members], repeats.groups
    if ((np.diff(shared) == 0) & (np.diff(group) == 0)).any():  # an export has several rows a period
        return None
    source, differing = rows.source, repeats.differing()
    agreed = rows.target[repeats.leaders[~differing]]
    # Two shops do not agree on many amounts, so then another column only says when each was exported.
    is_same_data = np.unique(agreed).size >= max(_LEAST_PASTED, differing.sum())
    texts = [column for column in source.shared_columns() if source.kinds[column] is CellKind.TEXT]
    if not is_same_data and not (differing.any() and repeats.agree_in(texts)):
        return None
    reach = np.zeros(exports.max() + 1, np.int64)
    np.maximum.at(reach, exports, rows.codes + 1)
    latest = reach[shared] == np.maximum.reduceat(reach[shared], repeats.starts)[group]
    if latest.sum() > repeats.starts.size:  # two exports end together
        return None
    same = np.count_nonzero(agreed)  # two shops may well agree on their zeros
    first = repeats.members[repeats.starts[differing.argmax()] :][:2]
    if same < max(differing.sum(), 0 if source.is_glob else _LEAST_PASTED):
        one, other = (rows.target[repeats.members[repeats.starts + place]] for place in (0, 1))
        if source.is_glob and (repeats.share < 0.5 or np.isclose(one, other, _REVISION).mean() > 0.9):
            raise _overlap(rows, int(first[1]), int(first[0]))
        return None
    if differing.any():
        log.warn(
            "overlap",
            "The exports overlap, and differ at {count:,} of their times, from {time}; the later was read.",
            count=int(differing.sum()),
            time=rows.label(int(rows.codes[first[0]])),
        )
    else:
        log.notes.append(f"Left out {counted(int((~latest).sum()), 'row')} that a later export repeats.")
    return np.delete(np.arange(exports.size), repeats.members[~latest])


def without_overlaps(rows: TimedRows, repeats: Repeats, log: ReadingLog) -> Ints | None:
    """The rows to keep, where two exports hold the same transactions throughout the time that both cover.

    Equal rows in exports that otherwise differ there, as those of two shops do, are separate transactions.
    """
    exports, times = _exports(rows), rows.codes
    shared = exports[repeats.members]
    if (shared == exports[repeats.leaders][repeats.groups]).all():
        return None
    copies, originals = _copies(rows, repeats, exports)
    spans = np.split(times[np.lexsort((times, exports))], np.cumsum(np.bincount(exports))[:-1])
    pairs = exports[originals] * len(spans) + exports[copies]
    order = np.lexsort((copies, pairs))
    kept, doubts = np.ones(times.size, bool), []
    for matched in np.split(order, np.unique(pairs[order], return_index=True)[1])[1:]:
        twice, once = copies[matched], originals[matched]
        both = spans[exports[once[0]]], spans[exports[twice[0]]]
        start, end = max(each[0] for each in both), min(each[-1] for each in both)
        # Either export may stop partway through the first or the last time that they share.
        covered = [int(each.searchsorted(end, "right") - each.searchsorted(start)) for each in both]
        inside = [max(int(each.searchsorted(end) - each.searchsorted(start, "right")), 0) for each in both]
        is_varied = np.unique(rows.target[twice]).size > 2
        could_be_chance = twice.size < _LEAST_PASTED or not (is_varied or len(rows.source.names) > 2)
        if could_be_chance and not rows.source.is_glob:
            continue
        if inside[0] == inside[1] == ((times[twice] > start) & (times[twice] < end)).sum() and (
            inside[0] or twice.size == min(covered)
        ):
            kept[twice] = False
            here, there = (rows.locate(int(each[0])) for each in (twice, once))
            log.notes.append(
                f"Left out {counted(twice.size, 'row')} from {here} on: copies of those from {there} on."
            )
        elif is_varied and 2 * twice.size > max(covered) and np.mean(np.abs(np.diff(once)) == 1) > 0.7:
            doubts.append((twice, once))  # most rows come again, and in the same order
    for twice, once in doubts:
        if kept[twice].any():
            raise _overlap(rows, int(twice[0]), int(once[0]))
    return None if kept.all() else np.flatnonzero(kept)


def without_doubles(rows: TimedRows, repeats: Repeats, log: ReadingLog) -> Ints | None:
    """The rows to keep, where every row comes twice or as often, as in a pasted file that was then sorted."""
    is_even = repeats.share == 1 and np.gcd.reduce(repeats.sizes) > 1
    if not is_even or np.unique(rows.target).size < _LEAST_PASTED:
        return None
    contents = _contents(rows, repeats)[1]
    if (copies := int(np.gcd.reduce(np.bincount(contents)))) == 1:
        return None
    log.notes.append(f"Every row comes {copies} times, and is counted once.")
    return np.sort(np.argsort(contents, kind="stable")[::copies])


def _overlap(rows: TimedRows, row: int, earlier: int) -> InputError:
    return InputError(
        f"two exports overlap from {rows.label(int(rows.codes[row]))}, "
        f"here and at {rows.locate(earlier)}, "
        "but differ in some rows, so those days would count twice.",
        "Take the shared days out of one or, if they are different sources, add a column that says which.",
        key="dataset.path",
        where=rows.locate(row),
    )


def _exports(rows: TimedRows) -> Ints:
    """The export that each row came in. In one file, another starts where time turns back."""
    if rows.source.is_glob:
        return rows.source.files_of(rows.lines())
    times = rows.codes
    starts = min(np.flatnonzero(np.diff(times) < 0), np.flatnonzero(np.diff(times) > 0), key=len) + 1
    if starts.size > _MOST_PASTED:  # or else where the first rows come again
        head = slice(0, 4 * _LEAST_PASTED)
        starts = np.flatnonzero((times[1:] == times[0]) & (times[:-1] != times[0])) + 1
        for column in (times, rows.series, np.nan_to_num(rows.target)):
            starts = starts[
                np.array([np.array_equal(column[at:][head], column[head]) for at in starts], bool)
            ]
    return np.searchsorted(starts, np.arange(times.size), "right")


def _contents(rows: Rows, repeats: Repeats) -> tuple[Ints, Ints]:
    """The repeated rows in the order of the file, and a code that those with the same cells share."""
    order = np.argsort(repeats.members)
    candidates = repeats.members[order]
    texts = rows.origin.texts(rows.source.shared_columns(), candidates)
    content = repeats.groups[order]
    for codes in (distinct(rows.target[candidates].view(np.int64))[1], *(text.codes for text in texts)):
        content = distinct(cell_keys(content, codes))[1].astype(np.int64)
    return candidates, content


def _copies(rows: Rows, repeats: Repeats, exports: Ints) -> tuple[Ints, Ints]:
    """The rows that an earlier export holds too, and the latest such row for each, matched one to one."""
    candidates, content = _contents(rows, repeats)
    order = np.argsort(content, kind="stable")
    candidates, content = candidates[order], content[order]
    positions = np.arange(content.size)
    opens = (np.diff(content, prepend=-1) != 0) | (np.diff(exports[candidates], prepend=-1) != 0)
    occurrence = positions - np.maximum.accumulate(np.where(opens, positions, 0))
    order = np.lexsort((occurrence, content))
    same = (np.diff(content[order]) == 0) & (np.diff(occurrence[order]) == 0)
    return candidates[order][1:][same], candidates[order][:-1][same]
