"""A folder's entries in name order, packed into short pages.

A name costs its bytes and no object, and a change rewrites one page however large the folder is.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import islice

PAGE_ENTRIES_MAX = 64


class Page:
    __slots__ = ("children", "text")

    def __init__(self, text: bytes, children: array[int]) -> None:
        self.text = text  # The names, with a slash at each end and between them: /a/b/.
        self.children = children

    def names(self) -> list[bytes]:
        return self.text.split(b"/")[1:-1]

    def name_of(self, child: int) -> bytes:
        position = self.children.index(child) + 1
        return self.text.split(b"/", position + 1)[position]


class Folder:
    __slots__ = ("_bounds", "pages", "size")

    def __init__(self, pages: list[Page] | None = None) -> None:
        self.pages = pages or [Page(b"/", array("I"))]  # Only a sole page is ever empty.
        self.size = sum(len(page.children) for page in self.pages)
        #: The lowest name that may go in each page after the first.
        self._bounds = [page.name_of(page.children[0]) for page in self.pages[1:]]

    @classmethod
    def of(cls, children: Mapping[bytes, int]) -> Folder:
        """One that is only to be read."""
        names = sorted(children)
        return cls([Page(_text(names), array("I", [children[n] for n in names]))])

    def copy(self) -> Folder:
        return Folder([Page(page.text, page.children[:]) for page in self.pages])

    def find(self, name: bytes) -> int:
        """The entry's inode, or 0."""
        page = self.pages[bisect_right(self._bounds, name)]
        start = page.text.find(b"/%b/" % name)
        return page.children[page.text.count(b"/", 0, start)] if start >= 0 else 0

    def children(self) -> array[int]:
        return array("I", b"".join([page.children for page in self.pages]))

    def entries(self, after: bytes = b"") -> Iterator[tuple[bytes, int]]:
        """Names and their inodes. The folder must not change meanwhile."""
        first, skipped = self._position_after(after)
        for page in islice(self.pages, first, None):
            yield from zip(page.names()[skipped:], page.children[skipped:], strict=True)
            skipped = 0

    def count_after(self, name: bytes) -> int:
        first, skipped = self._position_after(name)
        return sum([len(page.children) for page in self.pages[first:]]) - skipped

    def add(self, name: bytes, child: int, homes: list[Page]) -> None:
        """Keeps `homes`, the page of each inode, up to date."""
        index = bisect_right(self._bounds, name)
        homes[child] = page = self.pages[index]
        text = page.text
        if name > text[text.rfind(b"/", 0, -1) + 1 : -1]:  # Names mostly come in order.
            page.text = b"%b%b/" % (text, name)
            page.children.append(child)
        else:
            parts = text.split(b"/")
            position = bisect_left(parts, name, 1, len(parts) - 1)
            parts.insert(position, name)
            page.text = b"/".join(parts)
            page.children.insert(position - 1, child)
        self.size += 1
        if len(page.children) > PAGE_ENTRIES_MAX:
            is_at_end = page is self.pages[-1] and page.children[-1] == child
            self._split(index, PAGE_ENTRIES_MAX if is_at_end else PAGE_ENTRIES_MAX // 2, homes)

    def remove(self, page: Page, child: int) -> None:
        position = page.children.index(child)
        del page.children[position]
        parts = page.text.split(b"/", position + 2)
        name = parts.pop(position + 1)
        page.text = b"/".join(parts)
        self.size -= 1
        if not page.children and self._bounds:
            index = bisect_right(self._bounds, name)
            del self.pages[index], self._bounds[max(index - 1, 0)]

    def _split(self, index: int, kept: int, homes: list[Page]) -> None:
        lower = self.pages[index]
        names = lower.names()
        upper = Page(_text(names[kept:]), lower.children[kept:])
        lower.text, lower.children = _text(names[:kept]), lower.children[:kept]
        self.pages.insert(index + 1, upper)
        self._bounds.insert(index, names[kept])
        for child in upper.children:
            homes[child] = upper

    def _position_after(self, name: bytes) -> tuple[int, int]:
        """The page that the name belongs in, and how many of its entries are not past the name."""
        index = bisect_right(self._bounds, name)
        return index, bisect_right(self.pages[index].names(), name)


def _text(names: list[bytes]) -> bytes:
    return b"/".join([b"", *names, b""])
