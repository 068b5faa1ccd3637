"""DNS messages in a byte stream: each follows its length, in two bytes."""


def frame(message: bytes) -> bytes:
    return len(message).to_bytes(2) + message


def split_frames(data: bytes) -> tuple[list[bytes], bytes]:
    """The whole messages at the start of `data`, and the bytes that are left over."""
    messages = []
    at, size = 0, len(data)
    while at + 2 <= size and (end := at + 2 + (data[at] << 8 | data[at + 1])) <= size:
        messages.append(data[at + 2 : end])
        at = end
    return messages, data[at:]
