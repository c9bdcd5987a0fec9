"""Ways to damage bytes, JSON documents and zip archives."""

import copy
import gzip
import io
import json
import re
import tarfile
import zipfile

_WORDS = r"""
    { } [ ] ( ) . , = * ? : [*] .* ... => ${ %{ $${ \ \u \ud800 <<EOT /* # ~ - " "" [" "] │ é²٣
    module. data. var. local. self. each. for in null 0 -1 1e999 (destroy) (close)
"""
_TOKENS = [
    *_WORDS.encode().split(),
    *(b"\n", b"\r", b" ", b"\0", b"\xff", b"\xef\xbb\xbf", b"\x1b[", b"\xc1", b"\xdd\xff\xff"),
    *(b"Error: Cycle: ", b"9" * 5000),
]
_JUNK = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    "",
    "x",
    ".",
    "a.b[",
    "\ud800",
    "module.",
    "data.",
    [],
    {},
    [None],
    [[]],
    {"": {}},
]


def damage_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([1, 1, 2, 8, 64])
        way = rng.choices(["token", "cut", "flip", "repeat", "flood", "truncate"], [6, 4, 4, 2, 1.5, 1])[0]
        if way == "token":
            data[start : rng.choice([start, end])] = rng.choice(_TOKENS)
        elif way == "cut":
            del data[start:end]
        elif way == "flip":
            data[start : start + 1] = rng.randbytes(1)
        elif way == "repeat":
            data[start:start] = data[start:end] * rng.choice([1, 2, 500])
        elif way == "flood":
            data[start:start] = b"".join(rng.choices(_TOKENS, k=rng.randint(1, 2)))[:16] * rng.choice(
                [300, 3000, 50_000]
            )
        else:
            del data[start:]
    return bytes(data)


def damage_text(rng, data):
    """Mostly whole words and lines, so that the result often still parses and reaches the rules."""
    if rng.random() < 0.4:
        return damage_bytes(rng, data)
    by_line = rng.random() < 0.5
    # Only words in lower case move, so that no planted value turns into a name.
    pieces = data.splitlines(keepends=True) if by_line else re.findall(rb'"[^"\n]*"|[\w-]+|.', data, re.DOTALL)
    movable = [index for index, piece in enumerate(pieces) if by_line or piece[:1].islower()]
    for index in rng.choices(movable, k=rng.randint(1, 4)) if movable else ():
        pieces[index] = rng.choice([b"", pieces[rng.choice(movable)], pieces[index] + pieces[rng.choice(movable)]])
    return b"".join(pieces)


def damage_json(rng, data):
    if rng.random() < 0.15:
        return damage_bytes(rng, data)
    document = json.loads(data)
    slots = list(_slots(document))
    # Choosing the field's name first keeps the thousands of attribute values from taking every turn.
    names = sorted({name for name, _, _ in slots})
    for name in rng.choices(names, k=rng.choice([1, 1, 2, 4])):
        peers = [(parent, key) for other, parent, key in slots if other == name]
        (parent, key), (peer, peer_key) = rng.choice(peers), rng.choice(peers)
        way = rng.choice(["junk", "junk", "peer", "repeat", "text"])
        if way == "peer":
            parent[key] = copy.deepcopy(peer[peer_key])
        elif way == "repeat" and isinstance(parent[key], list):
            parent[key] = parent[key] * 2
        elif way == "text" and isinstance(parent[key], str):
            parent[key] = damage_bytes(rng, parent[key].encode(errors="replace")).decode(errors="replace")
        else:
            parent[key] = copy.deepcopy(rng.choice(_JUNK))
    if rng.random() < 0.2:
        _, parent, key = rng.choice(slots)
        del parent[key]
    return json.dumps(document).encode()


def _slots(node, name=""):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        own = key if isinstance(key, str) else f"{name}[]"
        yield own, node, key
        if isinstance(value, dict | list) and (key not in ("attributes", "before", "after") or not name):
            yield from _slots(value, own)


def damage_files(rng, files):
    """Damage one file of a plan or a configuration, or now and then the archive around them."""
    files = dict(files)
    name = rng.choice(sorted(files) + ["tfplan"] * 4 * ("tfplan" in files))
    way = rng.choices(["content", "drop", "rename", "archive"], [20, 1, 1, 2])[0]
    if way == "content":
        is_json = name.endswith(".json") or name.startswith("tfstate")
        files[name] = (damage_json if is_json else damage_bytes if name == "tfplan" else damage_text)(rng, files[name])
    elif way != "archive":
        content = files.pop(name)
        if way == "rename":
            files[damage_bytes(rng, name.encode()).decode(errors="replace")[:200].replace("\0", "") or "x"] = content
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return damage_bytes(rng, packed.getvalue()) if way == "archive" else packed.getvalue()


def damage_wrapping(rng, data):
    """Damage the compression, archive or encoding in which someone saved a file."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        entry = tarfile.TarInfo(rng.choice(["terraform.tfstate", "é/" * 80 + "state"]))
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    tar = packed.getvalue()
    return rng.choice(
        [
            damage_bytes(rng, gzip.compress(rng.choice([data, tar]), mtime=0)),
            damage_bytes(rng, tar[:1536]) + tar[1536:],
            damage_bytes(rng, data.decode(errors="replace").encode("utf-16")),
        ]
    )
