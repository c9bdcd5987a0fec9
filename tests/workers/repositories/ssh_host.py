"""A git host that speaks SSH on loopback: `python ssh_host.py PORT HOST_KEY AUTHORIZED_KEYS`."""

import asyncio
import shlex
import sys
from subprocess import PIPE

import asyncssh


async def upload_pack(session):
    git = await asyncio.create_subprocess_exec(
        "git", "upload-pack", shlex.split(session.command)[-1], stdin=PIPE, stdout=PIPE
    )
    await session.redirect(stdin=git.stdin)
    while chunk := await git.stdout.read(65536):
        session.stdout.write(chunk)
    session.exit(await git.wait())


async def serve(port, host_key, authorized_keys):
    keys = {"server_host_keys": [host_key], "authorized_client_keys": authorized_keys}
    await asyncssh.listen("127.0.0.1", int(port), process_factory=upload_pack, encoding=None, gss_host=None, **keys)
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
