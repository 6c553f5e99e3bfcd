"""What mypy --strict makes of programs that use the models."""

import re

from tests.typecheck import mypy

PROGRAM = """
import attrs, trio, ktrio
from ktrio.models import Model, Object, Resource, field
from ktrio.models.apps_v1 import Deployment
from ktrio.models.core_v1 import Pod, PodSpec, Secret

async def main() -> None:
    async with ktrio.connect() as client:
        pods = client.resource(Pod).in_namespace("shop").with_label("app", "checkout")
        with trio.move_on_after(60):
            async for event in ktrio.watch(pods):
                print(event.type, event.object.metadata.name, event.object.status.phase)
                print(event.object.status.phaze)  # error

class WidgetSpec(Model):
    size: int
    base_url: str | None = field("baseURL")
    tags: list[str] = field()

class Widget(Resource, api_version="example.com/v1"):
    spec: WidgetSpec

class Gadget(Resource, apiversion="example.com/v1"):  # error
    pass

def use(pod: Pod, deployment: Deployment, secret: Secret, obj: Object) -> Pod:
    text: str = pod.metadata.name + pod.metadata.uid + obj.metadata.name + obj["spec"]["a"]
    password: bytes = secret.data["password"]
    pod.metadata.labels["a"] = deployment.spec.template.spec.containers[0].name
    pod.spec.node_name = None
    size: int = Widget(spec=WidgetSpec(size=1)).spec.size
    pod.spec.node_nam = "n"  # error
    pod.spec.priority = "high"  # error
    PodSpec(nodeName="n")  # error
    WidgetSpec()  # error
    obj.spec  # error
    attrs.evolve(pod, spek=PodSpec())  # error
    return attrs.evolve(pod, spec=PodSpec(node_name="n"))
"""


def test_only_the_mistakes_fail(tmp_path, tmp_path_factory):
    path = tmp_path / "program.py"
    path.write_text(PROGRAM)
    output = mypy(path, tmp_path_factory)
    failed = {int(line) for line in re.findall(r"program\.py:(\d+): error", output)}
    lines = enumerate(PROGRAM.splitlines(), start=1)
    assert failed == {number for number, line in lines if line.endswith("# error")}, output
