"""Seeded mutations of a file's bytes, of its tokens, and of the members of a ZIP archive."""

import io
import json
import re
import zipfile

from tests.support.workbooks import read_zip_members

BOUNDARY_INTEGERS = [0, 1, 0x7F, 0x80, 0xFF, 0x7FFF, 0xFFFF, 0x10000, 0x0FFFFFFF, 0x7FFFFFFF, 0xFFFFFFFF, 2**63 - 1]
TOKENS = [
    *(b"", b" ", b"0", b"-1", b"1.5", b"1,234", b"1e160", b"1e-160", b"1e999", b"nan", b"inf", b"true", b"null", b"NA"),
    *(b"1048576", b"4294967295", b"9223372036854775808", b"9" * 5000, b"a" * 5000, b"XFD1048576", b"ZZ9999"),
    *(b'"', b"'", b",", b";", b"\t", b"\n", b"\r", b"\0", b"\xff", b"*", b"/", b"..", b"\\", b"[", b"{", b"{}", b"[]"),
    *(b"\\ud800", b"\\u0000", b"&#0;", b"_x0000_", b"[" * 5000, "²".encode(), "٣".encode(), "İß😀".encode()),
    *(b"image", b"score", b"rater", b"race", b"question", b"value", b"person", b"status", b"total", b"skin_tone"),
]
JSON_VALUES = [None, True, 0, -1, 2**63, 1.5, 1e300, "", "text", "\0", "\ud800", [], [[]], [1], {}, {"key": {}}]
TOKEN_PATTERN = re.compile(rb"[\w.-]+")
COMPRESSION_METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def mutate_file(data, generator, update_members=None):
    """Return a mutation of `data`. Most mutations of a ZIP archive change one member, and leave its CRC valid.

    `update_members` may modify the mutated {name: content} in place, to repair the format's own checksums.
    """
    if not data.startswith(b"PK\3\4"):
        return mutate_content(data, generator)
    members = read_zip_members(data)
    if generator.random() < 0.35:
        return mutate_bytes(write_zip(members, generator.choice(COMPRESSION_METHODS)), generator)
    name = generator.choice(sorted(members))
    choice = generator.random()
    if choice < 0.05:
        del members[name]
    elif choice < 0.1:
        members[replace_token(name.encode(), generator).decode(errors="replace") or "_"] = members.pop(name)
    else:
        members[name] = mutate_content(members[name], generator)
    if update_members:
        update_members(members)
    return write_zip(members, zipfile.ZIP_STORED)


def write_zip(members, compression):
    """Return a ZIP archive with constant timestamps, so that a seed always gives the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def mutate_content(data, generator):
    if data.startswith((b"{", b"[")) and generator.random() < 0.7:
        return mutate_json(data, generator)
    if b"\0" in data or generator.random() < 0.25:
        return mutate_bytes(data, generator)
    for _ in range(generator.choice([1, 1, 2, 4])):
        data = generator.choice([replace_token, replace_token, replace_token, mutate_lines])(data, generator)
    return data


def mutate_bytes(data, generator):
    result = bytearray(data)
    for _ in range(generator.choice([1, 1, 2, 4, 16])):
        if not result:
            break
        # Headers and directories are at either end of a file.
        distance = min(int(generator.expovariate(1 / 150)), len(result) - 1)
        offset = generator.choice([distance, len(result) - 1 - distance, generator.randrange(len(result))])
        length = generator.choice([1, 2, 4, 8])
        match generator.choices(["flip", "random", "integer", "delete", "insert", "truncate"], [4, 3, 4, 1, 1, 1])[0]:
            case "flip":
                result[offset] ^= 1 << generator.randrange(8)
            case "random":
                result[offset : offset + length] = generator.randbytes(length)
            case "integer":
                value = generator.choice(BOUNDARY_INTEGERS) % 256**length
                result[offset : offset + length] = value.to_bytes(length, generator.choice(["little", "big"]))
            case "delete":
                del result[offset : offset + length]
            case "insert":
                result[offset:offset] = generator.choice(TOKENS)
            case "truncate":
                del result[offset:]
    return bytes(result)


def replace_token(data, generator):
    """Replace one token, or all its occurrences, with one of `TOKENS` or another token of `data`."""
    matches = list(TOKEN_PATTERN.finditer(data))
    if not matches:
        return data
    match = generator.choice(matches)
    replacement = generator.choice(TOKENS) if generator.random() < 0.7 else generator.choice(matches)[0]
    if generator.random() < 0.2:
        return data.replace(match[0], replacement)
    return data[: match.start()] + replacement + data[match.end() :]


def mutate_lines(data, generator):
    """Delete a line, duplicate it, delete all that follow it, or append 16,000 delimiters to it."""
    lines = data.split(b"\n")
    index = generator.randrange(len(lines))
    before, line, after = lines[:index], lines[index], lines[index + 1 :]
    endings = [after, [line, line, *after], [line], [line + b"," * 16_000, *after]]
    return b"\n".join(before + generator.choice(endings))


def mutate_json(data, generator):
    """Replace or delete one value of a JSON document, or of one line of a JSON Lines file."""
    try:
        documents = [json.loads(data)]
    except ValueError:
        documents = [json.loads(line) for line in data.splitlines()]
    container, key = generator.choice(list(iterate_json_items(documents)))
    if generator.random() < 0.25:
        del container[key]
    else:
        container[key] = generator.choice(JSON_VALUES)
    return "".join(f"{json.dumps(document)}\n" for document in documents).encode()


def iterate_json_items(container):
    """Yield (container, key or index) for every value under `container`."""
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        yield container, key
        if isinstance(value, dict | list):
            yield from iterate_json_items(value)
