"""The objects that a cluster held under each release fit today's CRDs, and mean the same."""

from fancydns.loading.yamlfile import read_documents


def test_the_crds_keep_every_field_and_the_resolver_takes_them(release, kube, start_resolver):
    (stored,) = read_documents(release / "cluster.yaml")
    objects = [item | {"metadata": {"name": item["metadata"]["name"]}} for item in stored["items"]]
    assert [item["spec"] for item in kube.apply(*objects)] == [item["spec"] for item in objects]
    resolver = start_resolver({"kubernetes": {"kubeconfig": kube.kubeconfig()}})
    served = {item["metadata"]["name"]: item["spec"] for item in resolver.api("/objects")[1]["items"]}
    valid = [item for item in objects if item["metadata"]["name"] != "spoiled"]
    assert served == {item["metadata"]["name"]: item["spec"] for item in valid}
