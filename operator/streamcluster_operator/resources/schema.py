"""Turns a model's JSON Schema into the structural schema that a CRD needs."""

from pydantic import BaseModel

from streamcluster_operator.resources.model import Manifest


def structural_schema(model: type[BaseModel], *, defaults: bool) -> Manifest:
    """References are inlined and optional fields are plain, since Kubernetes drops nulls."""
    root = model.model_json_schema()
    definitions = root.pop("$defs", {})

    def convert(node: Manifest) -> Manifest:
        node = dict(node)
        if "anyOf" in node:
            (only,) = (each for each in node.pop("anyOf") if each != {"type": "null"})
            return convert(only | node)
        if "$ref" in node:
            return convert(definitions[node.pop("$ref").rpartition("/")[2]] | node)
        node.pop("title", None)
        if not defaults or node.get("default") is None:
            node.pop("default", None)
        if "const" in node:
            node["enum"] = [node.pop("const")]
        for bound in ("Minimum", "Maximum"):
            if f"exclusive{bound}" in node:
                node |= {bound.lower(): node[f"exclusive{bound}"], f"exclusive{bound}": True}
        if "description" in node:
            node["description"] = " ".join(node["description"].split())
        if "items" in node:
            node["items"] = convert(node["items"])
        if "properties" in node:
            node["properties"] = {name: convert(each) for name, each in node["properties"].items()}
            if "default" in node:
                node = defaulted(node)
        values = node.pop("additionalProperties", False)
        if values is True:
            node["x-kubernetes-preserve-unknown-fields"] = True
        elif values:
            node["additionalProperties"] = convert(values)
        return node

    return convert(root)


def defaulted(schema: Manifest) -> Manifest:
    """An object that may be left out. Its rules are checked against this very default."""
    fields = schema["properties"].items()
    return schema | {
        "default": {name: each["default"] for name, each in fields if "default" in each}
    }
