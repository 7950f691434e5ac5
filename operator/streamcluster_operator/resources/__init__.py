"""The custom resources as models. Nothing here imports kopf or kubernetes."""

GROUP = "streamcluster.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
