"""Reviews as the API server sends them, given straight to the application."""

import base64
import json

import httpx

import ktrio


async def post(hooks, path, **options):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(hooks)) as http:
        return await http.post(f"https://127.0.0.1{path}", **options)


def admission(obj, old=None, **fields):
    group, _, version = (obj or old)["apiVersion"].rpartition("/")
    request = {
        "uid": "u-1",
        "kind": {"group": group, "version": version, "kind": (obj or old)["kind"]},
        "operation": "DELETE" if obj is None else "UPDATE" if old else "CREATE",
        "object": obj,
        "oldObject": old,
    }
    head = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return head | {"request": request | fields}


def only_path(hooks):
    configurations = hooks.configurations("ours", ktrio.WebhookAddress(service="ops/hooks"))
    (webhook,) = (webhook for one in configurations for webhook in one.webhooks)
    return webhook.client_config.service.path


async def admit(hooks, obj, old=None, timeout="10s", **fields):
    body = admission(obj, old, **fields)
    reply = await post(hooks, only_path(hooks), json=body, params={"timeout": timeout})
    assert reply.status_code == 200, reply.text
    response = reply.json()["response"]
    assert response.pop("uid") == "u-1"
    if "patch" in response:
        assert response.pop("patchType") == "JSONPatch"
        response["patch"] = json.loads(base64.b64decode(response["patch"]))
    return response
