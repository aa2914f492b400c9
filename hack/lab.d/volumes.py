"""Node-local volumes for the lab: provisions, grows and reclaims them.

usage: volumes.py SERVER CA_FILE TOKEN_FILE FOLDER

They are `local` volumes, since `hostPath` ones ignore a Pod's fsGroup. There are two classes:
  local  a folder, FOLDER/<name of the PersistentVolume>. Its size is bookkeeping only
  disk   a loop device of the size asked for, which the kubelet formats. It cannot grow
"""

import json
import logging
import shutil
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPResponse
from pathlib import Path
from typing import Any, BinaryIO

Object = dict[str, Any]

SERVER, CA_FILE, TOKEN_FILE, FOLDER = sys.argv[1:]
TOKEN = Path(TOKEN_FILE).read_text().split(",")[0]
TLS = ssl.create_default_context(cafile=CA_FILE)
CLASS = "local"
DISK_CLASS = "disk"
PROVISIONER = "lab.invalid/local"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
CLAIMS = "/api/v1/persistentvolumeclaims"
VOLUMES = "/api/v1/persistentvolumes"

log = logging.getLogger("volumes")
changed = threading.Event()
disks: dict[str, BinaryIO] = {}


def send(method: str, path: str, body: Object | None = None) -> HTTPResponse:
    kind = "merge-patch+json" if method == "PATCH" else "json"
    request = urllib.request.Request(
        SERVER + path,
        method=method,
        data=json.dumps(body).encode() if body else None,
        headers={"Authorization": f"Bearer {TOKEN}", "Content-Type": f"application/{kind}"},
    )
    reply: HTTPResponse = urllib.request.urlopen(request, timeout=60, context=TLS)
    return reply


def write(method: str, path: str, body: Object) -> None:
    send(method, path, body).close()


def read(path: str) -> list[Object]:
    with send("GET", path) as reply:
        return list(json.load(reply)["items"])


def annotation(item: Object, key: str) -> str | None:
    value: str | None = item["metadata"].get("annotations", {}).get(key)
    return value


@contextmanager
def surviving(what: str) -> Iterator[None]:
    """Keeps one failure from holding up other volumes. The next pass tries again."""
    try:
        yield
    except Exception:
        log.exception("%s failed", what)


def create_class(name: str) -> None:
    default = {"storageclass.kubernetes.io/is-default-class": json.dumps(name == CLASS)}
    storage_class = {
        "metadata": {"name": name, "annotations": default},
        "provisioner": PROVISIONER,
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": name == CLASS,
    }
    write("POST", CLASSES, storage_class)


def run(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def create_disk(name: str, size: str) -> str:
    """The device and its data last until this program and the node have both let go of it."""
    if name not in disks:
        image = Path(FOLDER, name + ".img")
        run("truncate", "--size", run("numfmt", "--from=auto", size), str(image))
        device = run("losetup", "--find", "--show", str(image))
        disks[name] = Path(device).open("rb")  # noqa: SIM115 - reclaim closes it
        run("losetup", "--detach", device)
        image.unlink()
    return disks[name].name


def provision(claim: Object, name: str, node: str, policy: str) -> None:
    if claim["spec"]["storageClassName"] == DISK_CLASS:
        path = create_disk(name, claim["spec"]["resources"]["requests"]["storage"])
    else:
        path = str(Path(FOLDER, name))
        Path(path).mkdir(exist_ok=True)
    on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    volume = {
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}},
        "spec": {
            "storageClassName": claim["spec"]["storageClassName"],
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
            "persistentVolumeReclaimPolicy": policy,
            "local": {"path": path},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        },
    }
    write("POST", VOLUMES, volume)


def grow(claim: Object) -> None:
    size = claim["spec"]["resources"]["requests"]
    if claim["status"].get("capacity", size) == size:
        return
    write("PATCH", f"{VOLUMES}/{claim['spec']['volumeName']}", {"spec": {"capacity": size}})
    meta = claim["metadata"]
    path = f"/api/v1/namespaces/{meta['namespace']}/persistentvolumeclaims/{meta['name']}/status"
    unchanged = {"resourceVersion": meta["resourceVersion"]}
    write("PATCH", path, {"metadata": unchanged, "status": {"capacity": size}})


def reclaim(volume: Object) -> None:
    meta = volume["metadata"]
    # The object goes first, and only as it was read: it may have been set to Retain since.
    unchanged = {"resourceVersion": meta["resourceVersion"]}
    write("DELETE", f"{VOLUMES}/{meta['name']}", {"preconditions": unchanged})
    shutil.rmtree(Path(FOLDER, meta["name"]), ignore_errors=True)
    if disk := disks.pop(meta["name"], None):
        disk.close()


def reconcile() -> None:
    policies = {
        item["metadata"]["name"]: item["reclaimPolicy"]
        for item in read(CLASSES)
        if item["provisioner"] == PROVISIONER
    }
    for missing in {CLASS, DISK_CLASS} - policies.keys():
        with surviving("creating a StorageClass"):
            create_class(missing)
    volumes = {
        item["metadata"]["name"]: item
        for item in read(VOLUMES)
        if annotation(item, PROVISIONED_BY) == PROVISIONER
    }
    for claim in read(CLAIMS):
        name = "pvc-" + claim["metadata"]["uid"]
        bound = claim["spec"].get("volumeName")
        node = annotation(claim, "volume.kubernetes.io/selected-node")
        policy = policies.get(claim["spec"].get("storageClassName"))
        with surviving(f"serving claim {claim['metadata']['name']}"):
            if bound in volumes:
                grow(claim)
            elif not bound and name not in volumes and node and policy:
                provision(claim, name, node, policy)
    for name, volume in volumes.items():
        policy = volume["spec"]["persistentVolumeReclaimPolicy"]
        if volume["status"].get("phase") == "Released" and policy == "Delete":
            with surviving(f"reclaiming {name}"):
                reclaim(volume)


def watch(path: str) -> None:
    """Only hurries the next pass, so a lost event costs no more than a delay."""
    while True:
        with surviving("a watch"), send("GET", f"{path}?watch=1&timeoutSeconds=50") as events:
            for _ in events:
                changed.set()
        time.sleep(0.5)


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    for path in (CLAIMS, VOLUMES):
        threading.Thread(target=watch, args=[path], daemon=True).start()
    while True:
        changed.clear()
        with surviving("a pass"):
            reconcile()
        time.sleep(0.1)
        changed.wait(timeout=2)


if __name__ == "__main__":
    main()
