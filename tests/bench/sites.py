"""What both operators of the benchmark make: for each Site, a ConfigMap, Service and Deployment."""

GROUP, VERSION, PLURAL = "bench.example.com", "v1", "sites"


def name_of(index):
    return f"site-{index}"


def spec_of(index):
    return {"image": f"example.com/web:{index}", "replicas": 1 + index % 3, "title": f"No. {index}"}


def children_of(name, spec):
    """As plain values."""
    labels = {"app": name}
    container = {
        "name": "web",
        "image": spec["image"],
        "ports": [{"containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}],
    }
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    service = {"clusterIP": "None", "selector": labels, "ports": [{"port": 8080}]}
    workload = {"replicas": spec["replicas"], "selector": {"matchLabels": labels}}
    contents = {
        ("v1", "ConfigMap"): {"data": {"TITLE": spec["title"]}},
        ("v1", "Service"): {"spec": service},
        ("apps/v1", "Deployment"): {"spec": workload | {"template": template}},
    }
    return [
        {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **content}
        for (version, kind), content in contents.items()
    ]
