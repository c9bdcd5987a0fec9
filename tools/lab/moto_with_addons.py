"""Serves moto, and the EKS add-ons that it lacks: python -m tools.lab.moto_with_addons PORT

The first POST to /rewind marks what the mock holds, and each later one returns to that.
"""

import os
import sys
from socketserver import BaseServer

from flask import Flask, Response, request
from moto.eks.models import Cluster
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

VERSION = "v1.0.0-eksbuild.1"
_DONE = {"update": {"id": "done", "status": "Successful"}}

addons = Flask(__name__)
_stored = {}


@addons.get("/addons/supported-versions")
def versions():
    offered = {"addonVersion": VERSION, "compatibilities": [{"defaultVersion": True}]}
    return {"addons": [{"addonName": request.args["addonName"], "addonVersions": [offered]}]}


@addons.post("/clusters/<cluster>/addons")
def create(cluster):
    name = request.json["addonName"]
    arn = f"arn:aws:eks:us-east-1:123456789012:addon/{cluster}/{name}/1"
    facts = {"clusterName": cluster, "addonArn": arn, "status": "ACTIVE", "createdAt": 0, "modifiedAt": 0}
    _stored[cluster, name] = request.json | facts
    return describe(cluster, name)


@addons.get("/clusters/<cluster>/addons/<name>")
def describe(cluster, name):
    return {"addon": _stored[cluster, name]}


@addons.post("/clusters/<cluster>/addons/<name>/update")
def update(cluster, name):
    _stored[cluster, name] |= request.json
    return _DONE


@addons.get("/clusters/<_cluster>/updates/done")
def describe_update(_cluster):
    return _DONE


def main():
    # moto drops this setting, and the provider would then replace the cluster on every plan.
    Cluster.access_config = {"authenticationMode": "API_AND_CONFIG_MAP"}
    moto = DomainDispatcherApplication(create_backend_app)

    def application(environment, respond):
        try:
            addons.url_map.bind_to_environ(environment).match()
        except HTTPException:
            return moto(environment, respond)
        return addons(environment, respond)

    server = make_server("127.0.0.1", int(sys.argv[1]), application, threaded=True)

    @addons.post("/rewind")
    def rewind():
        response = Response()
        response.call_on_close(server.shutdown)
        return response

    # werkzeug's own loop closes the socket when it ends.
    BaseServer.serve_forever(server, poll_interval=0.01)
    while os.fork():
        os.wait()
    BaseServer.serve_forever(server, poll_interval=0.01)


if __name__ == "__main__":
    main()
