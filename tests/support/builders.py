"""Small states and configurations, written inline."""

import io
import json
import tarfile
import zipfile

import tfknot

SECRET = "CANARY-do-not-leak"


def provider(name="null", alias=""):
    return f'provider["registry.terraform.io/hashicorp/{name}"]' + (f".{alias}" if alias else "")


def resource(address, depends=(), *, keys=(None,), module="", using=None, flagged=False, attributes=None, **extra):
    kind, name = address.removeprefix("data.").split(".")
    instances = [
        {"index_key": key, "dependencies": list(depends), "create_before_destroy": flagged, **extra}
        | {"attributes": {"password": SECRET} | (attributes or {})}
        for key in keys
    ]
    mode = "data" if address.startswith("data.") else "managed"
    return {
        "module": module,
        "mode": mode,
        "type": kind,
        "name": name,
        "provider": using or provider(),
        "instances": instances,
    }


def with_deposed(stored):
    return stored | {"instances": [*stored["instances"], stored["instances"][0] | {"deposed": "00000001"}]}


def state(*resources, version="1.15.5"):
    document = {"version": 4, "terraform_version": version, "serial": 1, "lineage": "test", "resources": resources}
    return json.dumps(document).encode()


def roles_and_associations(size, alias="other", version="1.10.3", **attributes):
    return state(
        resource(
            "null_resource.role", keys=range(size), using=provider(alias=alias), attributes=attributes.get("role")
        ),
        resource(
            "null_resource.association",
            ["null_resource.role"],
            keys=range(size),
            attributes=attributes.get("association"),
        ),
        version=version,
    )


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def configuration(main, **modules):
    return tfknot.read(zipped({"main.tf": main} | {f"{name}/main.tf": text for name, text in modules.items()}))
