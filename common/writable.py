"""Hadoop's variable-length integers and strings, as its tokens and SequenceFiles use them."""


def pack_vint(value: int) -> bytes:
    if -112 <= value <= 127:
        return value.to_bytes(1, signed=True)
    magnitude, marker = (~value, -120) if value < 0 else (value, -112)
    length = (magnitude.bit_length() + 7) // 8
    return (marker - length).to_bytes(1, signed=True) + magnitude.to_bytes(length)


def vint_bytes(first_byte: int) -> int:
    """The whole length of the integer that starts with this byte."""
    return 2 + (0x8F - first_byte) % 8 if 0x80 <= first_byte < 0x90 else 1


def unpack_vint(data: bytes, offset: int) -> tuple[int, int]:
    """The value, and the offset after it. Raises ValueError if the data ends first."""
    first = int.from_bytes(_take(data, offset, 1), signed=True)
    if first >= -112:
        return first, offset + 1
    negative = first < -120
    length = (-120 if negative else -112) - first
    magnitude = int.from_bytes(_take(data, offset + 1, length))
    return ~magnitude if negative else magnitude, offset + 1 + length


def pack_text(content: bytes) -> bytes:
    return pack_vint(len(content)) + content


def unpack_text(data: bytes, offset: int) -> tuple[bytes, int]:
    length, offset = unpack_vint(data, offset)
    return _take(data, offset, length), offset + length


def _take(data: bytes, offset: int, length: int) -> bytes:
    if not 0 <= length <= len(data) - offset:
        raise ValueError(f"{length} bytes wanted at offset {offset} of {len(data)}")
    return data[offset : offset + length]
