"""`-du`, `-df` and `-count`."""

from collections.abc import Callable

from howdah.cli.fs.call import Call
from howdah.cli.fs.formatting import human_size, print_table
from howdah.cli.fs.items import Item
from howdah.client.hdfs.status import ContentSummary
from howdah.common.errors import Unsupported

# The columns of -count, with their widths.
_QUOTAS = {"QUOTA": 12, "REM_QUOTA": 15, "SPACE_QUOTA": 15, "REM_SPACE_QUOTA": 15}
_TOTALS = {"DIR_COUNT": 12, "FILE_COUNT": 12, "CONTENT_SIZE": 18}
_POLICY = {"ERASURECODING_POLICY": 20}
_SNAPSHOTS = {
    "SNAPSHOT_LENGTH": 18,
    "SNAPSHOT_FILE_COUNT": 24,
    "SNAPSHOT_DIR_COUNT": 24,
    "SNAPSHOT_SPACE_CONSUMED": 28,
}


def du(call: Call) -> None:
    show = _size_format(call)
    rows = []
    for top in call.existing(call.arguments or ["."]):
        for item in call.children(top) if top.is_dir and not call.has("-s") else [top]:
            with call.reporting(item):
                summary = _summary(item, without_snapshots=call.has("-x"))
                rows.append((show(summary.size), show(summary.space_used), item.shown))
    if rows and call.has("-v"):
        rows.insert(0, ("SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"))
    print_table(rows)


def df(call: Call) -> None:
    rows = []
    for item in call.existing(call.arguments or ["/"]):
        capacity = item.fs.capacity(item.path)
        share = f"{capacity.used / (capacity.total or 1):.0%}"
        name = item.fs.uri.replace("file:", "file:///")
        rows.append((name, *map(_size_format(call), capacity), share))
    if rows:
        header = ("Filesystem", "Size", "Used", "Available", "Use%")
        print_table([header, *rows], right_aligned=range(1, 5))


def count(call: Call) -> None:
    with_quotas = call.has("-q", "-u")
    if with_quotas and call.has("-t"):
        raise Unsupported("Howdah does not have storage types yet, so -t has nothing to show")
    if with_quotas and call.has("-x"):
        print("q or u option is given, the -x option is ignored.")
    shown = [
        (_QUOTAS, with_quotas),
        (_TOTALS, not call.has("-u")),
        (_POLICY, call.has("-e")),
        (_SNAPSHOTS, call.has("-s")),
    ]
    widths = {name: width for group, wanted in shown if wanted for name, width in group.items()}
    if call.has("-v"):
        print(*(name.rjust(width) for name, width in widths.items()), "PATHNAME")

    def show(item: Item) -> None:
        summary = _summary(item, without_snapshots=call.has("-x") and not with_quotas)
        cells = _count_cells(summary, _size_format(call))
        print(*(cells[name].rjust(width) for name, width in widths.items()), item.shown)

    call.for_each(show)


def _count_cells(summary: ContentSummary, show: Callable[[int], str]) -> dict[str, str]:
    def quota(limit: int | None, used: int) -> tuple[str, str]:
        return ("none", "inf") if limit is None else (show(limit), show(limit - used))

    cells = (
        *quota(summary.name_quota, summary.files + summary.folders),
        *quota(summary.space_quota, summary.space_used),
        *map(show, (summary.folders, summary.files, summary.size)),
        "Replicated",
        *map(show, (summary.snapshot_size, summary.snapshot_files, summary.snapshot_folders)),
        show(summary.snapshot_space_used),
    )
    return dict(zip(_QUOTAS | _TOTALS | _POLICY | _SNAPSHOTS, cells, strict=True))


def _summary(item: Item, *, without_snapshots: bool) -> ContentSummary:
    status = item.status
    if not status.is_dir:
        return ContentSummary(status.size, 1, 0, status.size * status.replication)
    summary = item.fs.content_summary(item.path)
    if not without_snapshots:
        return summary
    return summary._replace(
        size=summary.size - summary.snapshot_size,
        files=summary.files - summary.snapshot_files,
        folders=summary.folders - summary.snapshot_folders,
        space_used=summary.space_used - summary.snapshot_space_used,
    )


def _size_format(call: Call) -> Callable[[int], str]:
    return human_size if call.has("-h") else str
