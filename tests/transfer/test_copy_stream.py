from itertools import accumulate

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from howdah.transfer.database.copy_stream import find_messages

COUNT = b"\0\2"


def message(kind, body):
    return kind + (len(body) + 4).to_bytes(4) + body


def rows(bodies):
    return bodies.map(lambda body: message(b"d", COUNT + body))


#: Values that themselves look like runs of rows.
BODIES = st.recursive(
    st.binary(max_size=4), lambda inner: st.lists(inner | rows(inner), max_size=3).map(b"".join)
)


@given(st.lists(rows(BODIES) | BODIES.map(lambda body: message(b"N", body))), st.data())
def test_just_the_whole_messages_are_found_wherever_the_bytes_end(messages, data):
    stream = b"".join(messages)
    end = data.draw(st.integers(0, len(stream)))
    *starts, used = [each for each in accumulate(map(len, messages), initial=0) if each <= end]
    found = find_messages(np.frombuffer(stream + bytes(8), np.uint8), end, 2)
    assert (found[0].tolist(), found[1]) == (starts, used)
