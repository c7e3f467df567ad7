"""The registry of recognition methods, by the name that a model file stores."""

from flow_recognition.objects.model.eigenflow import Eigenflow
from flow_recognition.objects.model.fused import Fused
from flow_recognition.objects.model.method import LikelihoodModel
from flow_recognition.objects.model.silhouette import Silhouette

METHODS: dict[str, type[LikelihoodModel]] = {"fused": Fused, "silhouette": Silhouette, "eigenflow": Eigenflow}
